import json

import pytest

from sediment_assets.sources.records import Ignored, Unreadable
from tests.sources.examples import START, answer, brief, jsonl, payload, readings, rows

TOOL = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"path": "a.py"}}
CHAT = answer(tool=TOOL)["choices"][0]["message"]
SHAPES = {
    "acompletion": {
        "messages": [
            {"role": "system", "content": "rules"},
            {"role": "user", "content": "go"},
            CHAT,
            {"role": "tool", "tool_call_id": "t1", "content": "text"},
        ],
    },
    "anthropic_messages": {
        "messages": [
            {"role": "system", "content": [{"type": "text", "text": "rules"}]},
            {"role": "user", "content": "go"},
            {"role": "assistant", "content": [TOOL]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "text"}]},
        ],
    },
    "aresponses": {
        "model_parameters": {"instructions": "rules"},
        "messages": [
            {"role": "user", "content": [{"type": "input_text", "text": "go"}]},
            {"type": "function_call", "call_id": "t1", "name": "Read", "arguments": '{"path": "a.py"}'},
            {"type": "function_call_output", "call_id": "t1", "output": "text"},
        ],
        "response": {"output": [{"type": "message", "role": "assistant", "content": [{"text": "done"}]}]},
    },
}


def call(**fields):
    [row] = rows(jsonl([payload(**fields)]))
    return row


def test_the_three_shapes_give_the_same_messages():
    first, *others = (call(call_type=kind, **fields) for kind, fields in SHAPES.items())
    assert brief(first["input_messages"]) == ["system: rules", "user: go", "assistant: Read", "tool: text"]
    assert (first["observed_at"], first["duration_ms"], first["input_tokens"]) == (START, 1500, 20)
    assert b"example.com" not in first["raw"]
    for other in others:
        assert other["input_messages"] == first["input_messages"]
        assert brief(other["output_messages"]) == ["assistant: done"]


def test_thinking_is_read_once_and_a_custom_tool_keeps_its_text():
    response = answer("done")
    thinking = {"thinking_blocks": [{"type": "thinking", "thinking": "hm"}], "reasoning_content": "hm"}
    response["choices"][0]["message"] |= thinking
    assert brief(call(response=response)["output_messages"]) == ["assistant: hm, done"]
    item = {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": "*** Begin Patch"}
    [message] = call(response={"output": [item]})["output_messages"]
    assert json.loads(message)["parts"][0]["arguments"] == {"input": "*** Begin Patch"}


def test_a_list_of_tools_is_kept_once():
    tools = [{"name": "Read", "input_schema": {"type": "object"}}]
    content = jsonl(payload(id=name, model_parameters={"tools": tools}) for name in "ab")
    [listed] = rows(content, "tool_definitions")
    assert listed["raw"] == {"tools": tools}
    assert [(offer["model_call_id"], offer["definitions_id"]) for offer in rows(content, "tool_offers")] == [
        (name, listed["definitions_id"]) for name in "ab"
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"requester_metadata": {"session_id": "s-1"}}},
        {"end_user": '{"device_id": "d", "session_id": "s-1"}'},
        {"metadata": {"requester_metadata": {"user_id": "user_ab_account_cd_session_s-1"}}},
        {"metadata": {"requester_custom_headers": {"X-Claude-Code-Session-Id": "s-1"}}},
        {"metadata": {"requester_custom_headers": {"x-codex-turn-metadata": '{"session_id": "s-1"}'}}},
        {"session_id": "s-1"},
    ],
)
def test_where_a_session_is_named(fields):
    assert call(**{"metadata": {}} | fields)["session_id"] == "s-1"


def test_what_is_no_training_data_is_counted_and_no_session_is_invented():
    useless = [
        {"status": "failure"},
        {"cache_hit": True},
        {"call_type": "embedding"},
        {"messages": "redacted-by-litellm"},
    ]
    content = jsonl(payload(**fields) for fields in [*useless, {"metadata": {}, "session_id": "", "trace_id": "t"}])
    assert (len(rows(content)), len(set(readings(content, Ignored)))) == (0, 4)
    assert [bad.reason for bad in readings(content, Unreadable)] == ["no_session"]


def test_printed_payloads_are_found_among_other_output():
    printed = "".join(f"INFO: POST /chat\n{json.dumps(payload(id=name), indent=4)}\n" for name in "ab")
    assert [row["model_call_id"] for row in rows(printed.encode())] == ["a", "b"]


def test_a_time_without_a_zone_is_flagged():
    row = call(startTime="2026-01-05 09:00:00", endTime=None)
    assert (row["observed_at"], json.loads(row["raw"])["flags"]) == (START, ["utc_assumed"])
