"""A Codex call's prompt is what the model was sent, or says how it differs."""

import json
from datetime import timedelta

import pytest

from sediment_assets.chat.tools import function_schemas
from sediment_assets.facts.records import Ignored, Record
from sediment_assets.ingest.files import open_source
from sediment_assets.sources.codex.reader import read
from sediment_assets.sources.codex.truncation import truncated
from sediment_resources.inputs import find_files
from tests.sources.examples import Rollout, brief, readings, rows

TOOLS = [{"type": "namespace", "name": "functions", "tools": [{"type": "function", "name": "read"}]}]


@pytest.fixture
def t():
    thread = Rollout(tools=TOOLS)
    thread.user("go")
    return thread


def prompt(call):
    return brief(call["input_messages"]), json.loads(call["raw"])["flags"]


def probe(thread):
    thread.say("probe")
    return prompt(rows(thread.encode())[-1])


def test_the_instructions_come_once_and_the_tools_are_kept(t):
    t.say("one")
    assert probe(t) == (["developer: Be exact.", "user: go", "assistant: one"], [])
    [listed], raw = rows(t.encode(), "tool_definitions"), json.loads(rows(t.encode())[0]["raw"])
    assert (listed["raw"]["tools"], raw["definitions_id"], raw["exact"]) == (TOOLS, listed["definitions_id"], True)


def test_a_tool_that_is_defined_again_has_its_later_definition(t):
    t.item("additional_tools", role="developer", tools=[{"type": "function", "name": "read", "description": "new"}])
    assert probe(t)[1] == ["tools_updated"]
    [listed] = rows(t.encode(), "tool_definitions")
    assert [each["function"] for each in function_schemas(listed["raw"]["tools"])] == [
        {"name": "read", "description": "new"}
    ]


def test_a_compaction_brings_its_own_instructions_and_tools_or_none(t):
    items = [line["payload"] for line in t.lines if line["type"] == "response_item"]
    t.add("compacted", replacement_history=[*items, {"type": "compaction", "encrypted_content": "x"}])
    assert probe(t) == (["developer: Be exact.", "user: go"], ["compacted", "history_encrypted"])
    t.add("compacted", replacement_history=items[2:])
    assert probe(t) == (["system: Be exact.", "user: go"], ["compacted", "reconstructed"])


def test_a_call_without_a_result_is_answered_as_the_client_does(t):
    t.item("function_call", call_id="c", name="read", arguments="{}")
    t.user("stop")
    assert probe(t)[0][2:] == ["assistant: read", "tool: aborted", "user: stop"]


def test_a_long_output_loses_its_middle(t):
    t.call("read", {}, "abcd" + "-" * 9 + "wxyz")
    t.lines[-1]["metadata"] = {"fallback_token_limit_override": 2}
    assert probe(t)[0][-1] == "tool: abcd…3 tokens truncated…wxyz"
    blocks = [{"text": text} for text in ("head", "aéééa", "lost", "")]
    assert truncated(blocks, 2) == ["head", "a…1 tokens truncated…a", "[omitted 1 text items ...]"]


def test_what_a_broken_stream_wrote_is_in_the_next_request(t):
    for sampled, words in enumerate(["half", "whole"]):
        t.item("message", role="assistant", content=words)
        t.lines[-1]["metadata"] = {"sampled_through_sequence": sampled}
    t.add("token_usage_record", usage={"input_tokens": 9, "cached_input_tokens": 7})
    [call] = rows(t.encode())
    assert (prompt(call)[0][-1], brief(call["output_messages"])) == ("assistant: half", ["assistant: whole"])
    assert (call["input_tokens"], json.loads(call["raw"])["cache_read_tokens"]) == (9, 7)


def test_encrypted_reasoning_is_missing_from_later_prompts_only(t):
    t.item("reasoning", summary=[], encrypted_content="x")
    t.say("one")
    t.say("two")
    assert [prompt(call)[1] for call in rows(t.encode())] == [[], ["encrypted_omitted"]]


def test_an_unknown_or_damaged_item_is_flagged(t):
    t.item("novel_item")
    t.lines.append({"type": "response_item", "payload": {}})
    assert probe(t)[1] == ["history_missing", "unknown_items_omitted"]


def test_turns_that_were_imported_are_context_and_no_calls(t):
    t.user("copied", "external-import-turn-1")
    t.say("copied reply")
    t.user("more")
    assert probe(t)[0][-3:] == ["user: copied", "assistant: copied reply", "user: more"]
    assert (len(rows(t.encode())), len(readings(t.encode(), Ignored))) == (1, 1)


def test_a_reply_that_an_editor_put_in_between_turns_is_no_call(t):
    t.event("task_complete")
    t.item("message", role="assistant", content="injected")
    t.lines[-1]["metadata"] = {"sampled_through_sequence": 3}
    t.user("more")
    assert (probe(t)[0][-2], len(rows(t.encode()))) == ("assistant: injected", 1)


def fork(base, end, words):
    thread = Rollout(now=base.now + timedelta(minutes=1))
    pointer = {"thread_id": base.id, "end_ordinal_exclusive": end}
    thread.lines[0]["payload"] |= {"forked_from_id": base.id, "history_base": pointer}
    thread.user(words)
    thread.say(f"{words} done")
    return thread


@pytest.mark.parametrize("name", ["archived_sessions/rollout-{}.jsonl", "sessions/renamed.jsonl", None])
def test_a_fork_of_a_fork_has_the_history_that_lies_in_other_files(t, tmp_path, name):
    t.say("one")
    child = fork(t, end := len(t.lines), "two")
    grandchild = fork(child, end + len(child.lines), "three")
    for thread in (t, child):
        thread.user("after the fork")
    files = {name: t, "sessions/1/rollout-{}.jsonl": child, "sessions/2/last.jsonl": grandchild}
    for path, thread in files.items():
        if path:
            (file := tmp_path / path.format(thread.id)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(thread.encode())
    found = read(open_source(find_files(str(file))[0]))
    [call] = [each.fields for each in found if isinstance(each, Record) and each.table == "inference_calls"]
    own = ["user: two", "assistant: two done", "user: three"]
    whole = (["developer: Be exact.", "user: go", "assistant: one", *own], [])
    assert prompt(call) == (whole if name else (["system: Be exact.", *own], ["history_missing", "reconstructed"]))
    assert call["session_id"] == grandchild.id
