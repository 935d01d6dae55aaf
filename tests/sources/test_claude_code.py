import io
import json
import random

import pytest

from sediment_assets.demo.transcript import Transcript, text
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.messages import InferenceMessage
from sediment_assets.facts.records import Ignored, Line, Record, Source, Unreadable
from sediment_assets.sources.claude_code.edits import REFUSAL
from sediment_assets.sources.claude_code.reader import read, recognises, workplaces
from sediment_assets.sources.lines import split_records
from tests.sources.examples import brief

IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}


def source(content, settled=True):
    content = content.encode() if isinstance(content, Transcript) else content
    return Source("t.jsonl", split_records(io.BytesIO(content)), settled)


def readings(content, kind=Record, settled=True):
    """Without the session's origins, which test_relatives.py is about."""
    found = (reading for reading in read(source(content, settled)) if isinstance(reading, kind))
    return [reading for reading in found if reading[0] != "session_origins"]


def rows(content, table="inference_calls", settled=True):
    return [record.fields for record in readings(content, settled=settled) if record.table == table]


def context(transcript):
    """What a call made now would be sent, and its flags."""
    transcript.assistant("probe")
    call = rows(transcript)[-1]
    return brief(call["input_messages"]), [flag for flag in flags(call) if flag != "reconstructed"]


def flags(call):
    return json.loads(call["raw"])["flags"]


def facts(content, settled=True):
    found = readings(content, settled=settled)
    return {(record.fields[LOGGED[record.table].id_field], *record.marks): record for record in found}


@pytest.fixture
def t():
    transcript = Transcript()
    transcript.user("go")
    return transcript


def propose(t, new="b", path="/repo/a.py"):
    tool = t.tool("Edit", file_path=path, old_string="a", new_string=new)
    t.assistant(tool)
    return tool


# Calls


def test_lines_of_a_response_make_one_call(t):
    thoughts = [{"type": "thinking", "thinking": words} for words in ("", "hm")]
    usage = {"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 500, "output_tokens": 1}
    t.assistant(*thoughts, t.tool("Read"), id="m", usage=usage, stop_reason=None)
    t.assistant("after", "after", id="m", usage=usage | {"output_tokens": 70})
    [record] = readings(t)
    call = record.fields
    assert brief(call["output_messages"]) == ["assistant: hm, Read, after"]
    assert (call["model_call_id"], call["input_tokens"], call["output_tokens"]) == ("m", 543, 70)
    assert call["observed_at"].isoformat() == t.lines[1]["timestamp"]
    assert (record.source_lines, record.line.number) == (5, 2)


def test_output_count_is_unknown_without_a_stop_reason(t):
    t.assistant("hi", stop_reason=None)
    assert rows(t)[0]["output_tokens"] is None


def test_client_text_is_neither_call_nor_context(t):
    t.assistant("No response requested.", model="<synthetic>")
    t.add("assistant", isApiErrorMessage=True, message={"content": "API Error"})
    assert rows(t) == []
    assert context(t) == (["user: go"], [])


def test_later_calls_replay_the_same_bytes(t):
    t.edit("a.py", "a", "b", say="Fixing.")
    t.assistant("Fixed.")
    first, second = rows(t)
    replayed = zip(first["input_messages"] + first["output_messages"], second["input_messages"][:2], strict=True)
    assert all(earlier is later for earlier, later in replayed)


def test_odd_values_survive(t):
    arguments = {"z": "\ud800 \u2028", "big": 10**30, "inf": float("inf")}
    t.assistant("\udfff", t.tool("Run", **arguments))
    said, tool = json.loads(rows(t)[0]["output_messages"][0])["parts"]
    assert (said["content"], list(tool["arguments"].items())) == ("\udfff", list(arguments.items()))


# Context


def test_parallel_results_on_side_branches_are_kept(t):
    one, two = t.tool("One"), t.tool("Two")
    response = t.assistant(one)
    fork = t.head
    t.assistant(two, id=response)
    t.result(two, "2")
    t.result(one, "1", parentUuid=fork)
    assert context(t) == (["user: go", "assistant: One, Two", "tool: 1", "tool: 2"], [])


def test_a_result_written_before_its_call(t):
    t.edit("a.py", "a", "b")
    t.lines[-2:] = t.lines[:-3:-1]
    assert context(t) == (["user: go", "assistant: Edit", "tool: Done."], [])
    assert len(rows(t, "developer_decisions")) == 1


def test_an_abandoned_branch_is_not_context(t):
    t.assistant("ok")
    fork = t.head
    t.user("wrong")
    t.assistant("done wrong")
    t.user("right", parentUuid=fork)
    assert context(t) == (["user: go", "assistant: ok", "user: right"], [])


def test_compaction_starts_again_from_the_summary(t):
    t.assistant("ok")
    t.compact("summary")
    t.assistant("on")
    assert context(t) == (["user: summary", "assistant: on"], ["compacted"])


def test_a_missing_parent_falls_back_to_file_order(t):
    t.assistant("ok")
    t.user("more", parentUuid="lost")
    assert context(t) == (["user: go", "assistant: ok", "user: more"], ["parent_missing"])


def test_a_cycle_ends(t):
    first, second = t.user("a"), t.user("b")
    first["parentUuid"] = second["uuid"]
    assert context(t) == (["user: go", "user: a", "user: b"], ["parent_missing"])


def test_an_inline_subagent_has_its_own_context(t):
    task = t.tool("Task")
    t.assistant(task)
    agent = Transcript(agent_id="x", head=t.head, lines=t.lines)
    agent.user("look")
    agent.edit("a.py", "a", "b")
    t.result(task, "found")
    assert context(t) == (["user: go", "assistant: Task", "tool: found"], [])
    call = rows(t)[1]
    raw = json.loads(call["raw"])
    assert (brief(call["input_messages"]), raw["agent_id"]) == (["user: look"], "x")
    assert raw["flags"] == ["reconstructed", "subagent"]
    assert rows(t, "developer_decisions")[0]["session_id"] == t.session_id


def test_progress_copies_are_a_subagents_calls_and_no_part_of_the_main_context(t):
    agent = Transcript(agent_id="x")
    agent.user("look")
    tool = agent.edit("a.py", "a", "b")
    for line in [*agent.lines, {"type": "user"}]:
        copy = {key: line[key] for key in line.keys() & {"type", "message", "uuid", "timestamp"}}
        t.add("progress", data={"type": "agent_progress", "agentId": "x", "message": copy})
    (call,), (decision,) = rows(t, "inference_calls"), rows(t, "developer_decisions")
    assert (call["session_id"], len(call["input_messages"]), decision["call_id"]) == (t.session_id, 1, tool["id"])
    assert context(t) == (["user: go"], [])


def test_text_typed_mid_turn_is_context(t):
    t.add("attachment", attachment={"type": "queued_command", "prompt": "also this", "commandMode": "prompt"})
    t.add("attachment", attachment={"type": "task_reminder", "content": []})
    assert context(t) == (["user: go", "user: also this"], [])


def test_images_become_placeholders(t):
    t.user([text("see"), IMAGE])
    t.assistant(tool := t.tool("Read"))
    t.result(tool, [text("shot"), IMAGE])
    expected = ["user: go", "user: see, [image omitted]", "assistant: Read", "tool: shot\n[image omitted]"]
    assert context(t) == (expected, ["images_omitted"])


# Edits


def test_an_applied_edit_is_an_implicit_accept(t):
    t.user("on", permissionMode="acceptEdits")
    edit = t.edit("a.py", "a\nb", "a\n+c")
    t.edit("new.py", "", "x")
    edited, created = rows(t, "developer_decisions")
    assert (edited["call_id"], edited["file_path"]) == (edit["id"], "/repo/a.py")
    assert (edited["accepted"], edited["explicit"]) == (True, False)
    raw = {"source": "claude-code", "user_modified": False, "permission_mode": "acceptEdits"}
    times = [line["timestamp"] for line in t.lines if line["type"] == "assistant"]
    assert [row["raw"].pop("called_at") for row in (edited, created)] == times
    assert edited["raw"] == raw | {"tool_name": "Edit", "added_lines": ["+c"]}
    assert created["raw"] == raw | {"tool_name": "Write"}


@pytest.mark.parametrize(
    ("name", "arguments", "proposed"),
    [
        ("Edit", {"file_path": "f", "new_string": "x"}, "x"),
        ("Write", {"file_path": "f", "content": "x"}, "x"),
        ("MultiEdit", {"file_path": "f", "edits": [{"new_string": "x"}, {"new_string": "y"}]}, "x\ny"),
        ("NotebookEdit", {"notebook_path": "f", "new_source": "x"}, "x"),
    ],
)
def test_a_refusal_keeps_the_text_and_the_feedback(t, name, arguments, proposed):
    t.assistant(tool := t.tool(name, **arguments))
    t.refuse(tool, "why?\n\nNote: The user's next message may contain a correction or preference.")
    [decision], [rejected] = rows(t, "developer_decisions"), rows(t, "rejected_edits")
    assert (decision["accepted"], decision["explicit"]) == (False, True)
    assert (rejected["file_path"], rejected["proposed"], rejected["raw"]["feedback"]) == ("f", proposed, "why?")


@pytest.mark.parametrize("error", ["<tool_use_error>No match", "Permission to use Edit denied", f"grep: {REFUSAL}"])
def test_a_failure_is_no_verdict(t, error):
    t.result(propose(t), error, error=True)
    t.assistant(shell := t.tool("Bash", command="rm x"))
    t.refuse(shell)
    assert {record.table for record in readings(t)} == {"inference_calls"}


RETRIES = {
    "feedback in the refusal": ("no", lambda t: None, "/repo/a.py", True),
    "a prompt afterwards": (None, lambda t: t.user("no"), "/repo/a.py", True),
    "no correction": (None, lambda t: t.user("[Request interrupted by user for tool use]"), "/repo/a.py", False),
    "injected text": (None, lambda t: t.user("Caveat", isMeta=True), "/repo/a.py", False),
    "another file": ("no", lambda t: None, "/repo/b.py", False),
}


@pytest.mark.parametrize(("feedback", "between", "path", "linked"), RETRIES.values(), ids=RETRIES)
def test_a_retry_needs_a_correction_and_the_same_file(t, feedback, between, path, linked):
    t.refuse(refused := propose(t), feedback)
    between(t)
    t.result(retry := propose(t, "c", path))
    t.result(propose(t, "d", path))
    links = [(row["rejected_call_id"], row["accepted_call_id"]) for row in rows(t, "retry_linkages")]
    assert links == [(refused["id"], retry["id"])] * linked


def test_a_sibling_edit_is_no_retry_and_an_unchanged_one_is_marked(t):
    refused, sibling = (t.tool("Edit", file_path="/repo/a.py", new_string=new) for new in "bc")
    t.assistant(refused, sibling)
    t.refuse(refused, "why?")
    t.result(sibling)
    retry = t.edit("a.py", "", "b")
    [link] = rows(t, "retry_linkages")
    assert (link["accepted_call_id"], link["tool_name"], link["raw"]["same_text"]) == (retry["id"], "Write", True)


# Files


def test_copies_give_the_same_ids(t):
    t.refuse(propose(t), "no")
    t.edit("a.py", "a", "c")
    fork = Transcript(lines=[line | {"sessionId": "fork"} for line in t.lines])
    assert len(facts(t)) == 6
    assert facts(fork).keys() == facts(t).keys()
    assert facts(t.encode() * 2) == facts(t)


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def broken(**changes):
    message = {"id": "bad", "content": "x"} | changes.pop("message", {})
    return json.dumps(Transcript("other").add("assistant", message=message, **changes)).encode()


BAD_LINES = {
    "not JSON": (b'{"type": "user", oops', "invalid_json"),
    "not UTF-8": (b'{"type": "\xff"}', "invalid_json"),
    "not an object": (b"[1]", "invalid_record"),
    "no time": (broken(timestamp="yesterday"), "invalid_record"),
    "no response id": (broken(message={"id": None}), "invalid_record"),
    "no tool id": (broken(message={"content": [{"type": "tool_use", "name": "Edit"}]}), "invalid_record"),
    "deep line": (b"[" * 100_000, "too_deep"),
    "deep arguments": (broken(message={"content": [Transcript().tool("X", a=nested(300))]}), "too_deep"),
}


@pytest.mark.parametrize(("bad", "reason"), BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_costs_only_itself(t, bad, reason):
    t.edit("a.py", "a", "b")
    first, rest = t.encode().split(b"\n", 1)
    content = b"\n".join([first, bad, rest])
    assert [(each.reason, each.line.number) for each in readings(content, Unreadable, settled=False)] == [(reason, 2)]
    assert rows(content) == rows(t)


def test_two_objects_on_one_line(t):
    t.edit("a.py", "a", "b")
    content = t.encode().replace(b"\n", b"", 1)
    assert rows(content) == rows(t)
    assert readings(content, Unreadable) == []


def test_unreadable_lines_pass_through():
    bad = Unreadable("too_large", "", Line(1, b""))
    assert list(read(Source("t", iter([bad])))) == [bad]


def test_only_unknown_record_types_are_counted(t):
    t.lines.append({"type": "ai-title", "sessionId": "session"})
    t.add("novelty")
    assert readings(t, Ignored) == [Ignored("claude-code record type novelty")]
    assert context(t) == (["user: go"], [])


def test_a_half_written_line_is_a_fault_only_once_the_file_has_settled(t):
    assert [type(each) for each in read(source(t.encode()[:-9], settled=False))] == [Ignored]
    assert [type(each) for each in read(source(t.encode()[:-9]))] == [Unreadable]


def test_the_last_response_of_a_live_file_waits_until_its_turn_ends(t):
    t.edit("a.py", "a", "b")
    t.assistant("Done.")
    assert (len(rows(t, settled=False)), len(readings(t, Ignored, settled=False))) == (1, 1)
    t.user("thanks")
    assert len(rows(t, settled=False)) == 2


def tangled(rng):
    t = Transcript()
    for _ in range(25):
        tools = [t.tool("Edit", file_path=rng.choice("ab"), new_string=rng.choice("xyz")) for _ in range(2)]
        response = t.assistant("é", tools[0])
        rng.choice([t.result, t.refuse])(tools[0], "no")
        t.assistant(tools[1], id=response)
        rng.choice([t.result, t.refuse])(tools[1])
        rng.choice([t.user, t.user, t.compact, t.assistant])("on")
    for _ in range(10):
        rng.choice(t.lines)["parentUuid"] = rng.choice([None, "lost", rng.choice(t.lines)["uuid"]])
        t.lines.insert(rng.randrange(len(t.lines)), t.lines.pop(rng.randrange(len(t.lines))))
    return t


@pytest.mark.parametrize("seed", range(8))
def test_a_prefix_gives_the_facts_of_the_whole(seed):
    rng = random.Random(seed)
    content = tangled(rng).encode()
    whole = facts(content)
    assert len({record.table for record in whole.values()}) == 4
    for cut in rng.sample(range(len(content)), 15):
        for fact_id, early in facts(content[:cut], settled=cut % 2 == 0).items():
            if early.source_lines == whole[fact_id].source_lines:
                assert early.fields == whole[fact_id].fields
            else:
                assert early.source_lines < whole[fact_id].source_lines
                assert early.fields["input_messages"] == whole[fact_id].fields["input_messages"]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(20))
def test_damaged_fields_never_spoil_a_message_or_stop_the_reader(seed):
    rng = random.Random(seed)
    t = tangled(rng)
    t.lines = json.loads(json.dumps(t.lines))
    for holder, key in rng.sample(list(places(t.lines)), 150):
        holder[key] = rng.choice([None, 7, "", " ", "\ud800", [], {}, [7], {"type": []}, True])
    calls = rows(t)
    assert calls
    for message in {message for call in calls for message in call["input_messages"] + call["output_messages"]}:
        InferenceMessage.model_validate(json.loads(message))
    assert recognises(Source("file", iter(()), head=[line for line in t.lines if isinstance(line, dict)]))


def test_facts_meet_their_contracts():
    for record in readings(tangled(random.Random(0))):
        fields = record.fields | {"org_id": "acme"}
        if record.table == "inference_calls":
            fields |= {name: list(map(json.loads, fields[name])) for name in ("input_messages", "output_messages")}
            fields["raw"] = json.loads(fields["raw"])
        shape = LOGGED[record.table]
        assert shape.model_validate(fields).model_fields_set == fields.keys() >= {shape.id_field, shape.clock_field}


HEADS = {
    "session": ([Transcript().user("go")], True),
    "subagent": ([Transcript(agent_id="x").user("go")], True),
    "bookkeeping": ([{"type": "summary", "summary": "s", "leafUuid": "u"}], True),
    "codex": ([{"timestamp": "2026-01-01T00:00:00Z", "type": "session_meta", "payload": {"id": "s"}}], False),
    "a tree with Gemini parts": ([Transcript().add("user", message={"role": "user", "parts": []})], False),
    "stream-json output": ([{"type": "user", "uuid": "u", "session_id": "s", "message": {"content": "go"}}], False),
    "plain chat": ([{"role": "user", "message": {"content": "go"}}, {"type": ["summary"]}], False),
    "empty": ([], False),
}


@pytest.mark.parametrize(("head", "expected"), HEADS.values(), ids=HEADS)
def test_recognises(head, expected):
    assert recognises(Source("file", iter(()), head=head)) is expected


def test_workplaces(t):
    t.assistant(t.tool("Run", cwd="/elsewhere"))
    t.user("on", cwd="/repo/sub")
    assert [place.folder for place in workplaces(source(b"oops\n" + t.encode()))] == ["/repo", "/repo/sub"]
