import json

import pytest

from sediment_assets.facts.records import Ignored, Unreadable
from sediment_assets.sources.lookalikes import lookalike
from tests.sources.examples import START, answer, brief, jsonl, payload, readings, rows

TOOL = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"path": "a.py"}}
CHAT = answer(tool=TOOL)["choices"][0]["message"]
RANDOM = "7181bb89-bb9f-45a3-8092-a28da249db6a"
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
    assert [json.loads(row["raw"])["definitions_id"] for row in rows(content)] == [listed["definitions_id"]] * 2


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"requester_metadata": {"session_id": "s-1"}}},
        {"end_user": '{"device_id": "d", "session_id": "s-1"}'},
        {"metadata": {"requester_metadata": {"user_id": "user_ab_account_cd_session_s-1"}}},
        {"metadata": {"requester_custom_headers": {"X-Claude-Code-Session-Id": "s-1"}}},
        {"metadata": {"requester_custom_headers": {"x-codex-turn-metadata": '{"session_id": "s-1"}'}}},
        {"session_id": "s-1"},
        {"trace_id": "s-1"},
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
    content = jsonl(payload(**fields) for fields in [*useless, {"metadata": {}, "session_id": "", "trace_id": RANDOM}])
    assert (len(rows(content)), len(set(readings(content, Ignored)))) == (0, 4)
    assert [bad.reason for bad in readings(content, Unreadable)] == ["no_session"]


def test_printed_payloads_are_found_among_other_output():
    printed = "".join(f"INFO: POST /chat\n{json.dumps(payload(id=name), indent=4)}\n" for name in "ab")
    assert [row["model_call_id"] for row in rows(printed.encode())] == ["a", "b"]


def test_a_time_without_a_zone_is_flagged():
    row = call(startTime="2026-01-05 09:00:00", endTime=None)
    assert (row["observed_at"], json.loads(row["raw"])["flags"]) == (START, ["utc_assumed"])


GO = {"role": "user", "content": "go"}
RESULT = {"type": "function_call_output", "call_id": "t1", "output": "ok"}
GAPS = {
    "whole": ({}, []),
    "system blocks": ({"call_type": "anthropic_messages"}, ["system_missing"]),
    "stored turns": ({"model_parameters": {"previous_response_id": "r"}}, ["history_missing"]),
    "a conversation": ({"model_parameters": {"conversation": "c"}}, ["history_missing"]),
    "a result of no call": ({"messages": [RESULT]}, ["history_missing"]),
    "stripped": ({"messages": [GO, {"role": "user", "content": []}]}, ["request_cut"]),
    "shortened": ({"messages": ["a... (litellm_truncated skipped 9 chars. Truncation is) ...z"]}, ["request_cut"]),
    "audio": ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, ["unknown_items_omitted"]),
    "reasoning": ({"messages": [GO, {"type": "reasoning", "encrypted_content": "x"}]}, ["encrypted_omitted"]),
}


@pytest.mark.parametrize(("fields", "flags"), GAPS.values(), ids=GAPS)
def test_a_request_that_is_not_whole_says_so(fields, flags):
    raw = json.loads(call(**fields)["raw"])
    assert (raw["flags"], raw["exact"]) == (flags, not flags)


@pytest.mark.parametrize("field", ["messages", "response"])
def test_what_a_logger_truncated_is_counted(field):
    text = "[{'role': 'user', 'con...truncated by litellm, this logger does not support large content"
    assert readings(jsonl([payload(**{field: text})]), object) == [Ignored("litellm call that its logger truncated")]


def test_a_legacy_function_call_is_a_tool_call():
    asked = {"role": "assistant", "content": None, "function_call": {"name": "read", "arguments": '{"path": "a"}'}}
    fields = {
        "messages": [GO, asked, {"role": "function", "name": "read", "content": "text"}],
        "response": {"choices": [{"message": asked}]},
        "model_parameters": {"functions": [{"name": "read"}]},
    }
    row = call(**fields)
    [[request], [result]] = (json.loads(message)["parts"] for message in row["input_messages"][1:])
    assert (request["arguments"], result["id"], result["result"]) == ({"path": "a"}, request["id"], "text")
    assert brief(row["output_messages"]) == ["assistant: read"]
    [listed] = rows(jsonl([payload(**fields)]), "tool_definitions")
    assert listed["raw"]["tools"] == [{"type": "function", "function": {"name": "read"}}]


def test_a_call_that_was_passed_through_is_read_from_its_body():
    tools, user = [{"name": "Read", "input_schema": {}}], {"user_id": '{"session_id": "s-1"}'}
    body = {"system": [{"type": "text", "text": "rules"}], "messages": [GO], "tools": tools, "metadata": user}
    content = jsonl(
        payload(call_type="pass_through_endpoint", metadata={}, messages=[GO | {"content": text}])
        for text in (json.dumps(body), '{"query": "rank these"}', "no JSON")
    )
    [row], [listed] = rows(content), rows(content, "tool_definitions")
    assert (brief(row["input_messages"]), row["session_id"]) == (["system: rules", "user: go"], "s-1")
    assert (listed["raw"]["tools"], json.loads(row["raw"])["exact"]) == (tools, True)
    assert len(readings(content, Ignored)) == 2


def test_a_trace_that_looks_random_is_a_session_only_if_two_calls_share_it():
    traces = [("a", RANDOM), ("b", "0" * 32), ("b", "0" * 32), ("c", RANDOM), ("d", RANDOM)]
    content = jsonl(payload(id=name, metadata={}, trace_id=trace) for name, trace in traces)
    assert [(row["model_call_id"], row["session_id"]) for row in rows(content)] == [(name, RANDOM) for name in "acd"]
    assert sorted(bad.line.number for bad in readings(content, Unreadable)) == [2, 3]


def test_the_spend_log_is_named_as_such():
    row = {"request_id": "r", "call_type": "acompletion", "startTime": "2026-01-05", "spend": 0, "cache_hit": "None"}
    assert "spend-log table" in lookalike([row])
    assert lookalike([payload()]) is None


def test_cached_tokens_are_kept():
    usage = {"prompt_tokens_details": {"cached_tokens": 7}, "cache_creation_input_tokens": 2}
    for fields in (
        {"response": answer("done") | {"usage": usage}},
        {"metadata": {"session_id": "s", "usage_object": usage}},
    ):
        raw = json.loads(call(**fields)["raw"])
        assert (raw["cache_read_tokens"], raw["cache_write_tokens"]) == (7, 2)
