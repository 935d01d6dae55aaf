"""Gemini CLI, OpenCode, Pi, Copilot CLI and Cursor."""

import io
import json
from datetime import timedelta
from itertools import pairwise

import pytest

from sediment_assets.facts.records import About, Ignored, Record, Source, Unreadable
from sediment_assets.sources.formats import READERS, open_reader
from sediment_assets.sources.lines import split_records
from sediment_assets.sources.reader import Touch
from sediment_assets.sources.vocabulary import command_of, command_result, edits_of, is_misfit, own_words, result_of
from tests.sources.agents import AGENTS, CORRECTION, KEPT, REFUSED, SESSION, copilot, cursor, gemini, opencode, pi
from tests.sources.examples import START, brief, jsonl, patch, readings, rows

each_agent = pytest.mark.parametrize("agent", AGENTS)
with_results = pytest.mark.parametrize("agent", [name for name in AGENTS if name != "cursor"])
LATER = (START + timedelta(hours=1)).isoformat()


def source(lines, name="file", **more):
    return Source(name, split_records(io.BytesIO(jsonl(lines))), **more)


def calls(lines, name="file", **more):
    records = (each for each in open_reader(source(lines, name, **more)) if isinstance(each, Record))
    return [record.fields for record in records if record.table == "inference_calls"]


def flags(call):
    return set(json.loads(call["raw"])["flags"]) - {"reconstructed"}


def verdicts(lines, **options):
    return [(row["accepted"], row["explicit"]) for row in rows(jsonl(lines), "developer_decisions", **options)]


def parts(messages):
    return [part for message in messages for part in json.loads(message)["parts"]]


@each_agent
def test_each_response_is_a_call_that_continues_the_last_and_none_is_exact(agent):
    read = calls(AGENTS[agent]())
    assert len(read) == 5 and brief(read[-1]["output_messages"]) == ["assistant: Done."]
    for before, after in pairwise(read):
        said = before["input_messages"] + before["output_messages"]
        assert after["input_messages"][: len(said)] == said and after["observed_at"] > before["observed_at"]
    assert {call["inference_call_id"].partition(":")[0] for call in read} == {agent}
    assert not any(json.loads(call["raw"])["exact"] for call in read)
    typed = (own_words(part["content"]) for part in parts(read[0]["input_messages"]))
    assert [words for words in typed if words not in ("", "Be exact.")] == ["Write a cart."]


@with_results
def test_a_refusal_a_correction_and_a_retry(agent):
    content = jsonl(lines := AGENTS[agent]())
    assert verdicts(lines) == [(True, False), (False, True), (True, agent == "copilot")]
    *_, refusal, applied = rows(content, "developer_decisions")
    assert applied["raw"]["added_lines"] == [f"    {KEPT}"]
    assert applied["raw"].get("real_path", applied["file_path"]) == "/repo/cart.py"
    assert [row["proposed"] for row in rows(content, "rejected_edits")] == [REFUSED]
    [retry] = rows(content, "retry_linkages")
    assert (retry["rejected_call_id"], retry["accepted_call_id"]) == (refusal["call_id"], applied["call_id"])
    assert rows(jsonl(line for line in lines if CORRECTION not in str(line)), "retry_linkages") == []


@with_results
def test_a_command_has_its_exit_code_and_a_call_its_tokens(agent):
    *_, asking, last = calls(AGENTS[agent]())
    [use], result = parts(asking["output_messages"]), parts(last["input_messages"])[-1]["result"]
    ended = command_result(use["name"], [result], json.loads(asking["raw"]), use["id"])
    assert command_of(use["name"], use["arguments"]) == "make test"
    assert (ended.status, ended.exit_code, ended.output.strip()) == ("error", 2, "the cart is wrong")
    assert (asking["input_tokens"], asking["output_tokens"], flags(last)) == (20, 7, set())


@each_agent
def test_a_growing_file_never_gives_a_fact_that_the_whole_lacks(agent):
    def facts(lines, settled):
        keys = ("inference_call_id", "decision_id", "rejection_id", "retry_linkage_id", "link_id", "accepted")
        return {tuple(map(record.fields.get, keys)) for record in readings(jsonl(lines), settled=settled)}

    lines = AGENTS[agent]()
    assert all(facts(lines[:end], False) <= facts(lines, True) for end in range(1, len(lines)))


@each_agent
def test_a_damaged_line_is_kept_aside_and_later_prompts_say_so(agent):
    lines = AGENTS[agent]()
    content = jsonl(lines[:4]) + b'{"cut": \n' + jsonl(lines[4:])
    assert [each.line.number for each in readings(content, Unreadable)] == [5]
    assert "history_missing" in flags(rows(content)[-1])


@with_results
@pytest.mark.parametrize("count", ["null", "3.0", '"3"'])
def test_the_spelling_of_a_count_costs_no_call(agent, count):
    assert (
        len(
            rows(
                jsonl(AGENTS[agent]())
                .replace(b": 3}", f": {count}}}".encode())
                .replace(b": 3,", f": {count},".encode())
            )
        )
        == 5
    )


@pytest.mark.parametrize(
    ("make", "kind"), [(gemini, b"user"), (pi, b"user"), (opencode, b"text"), (cursor, b"tool_use")]
)
def test_what_is_of_an_unknown_type_is_flagged(make, kind):
    assert "unknown_items_omitted" in flags(rows(jsonl(make()).replace(b'": "%b"' % kind, b'": "new"', 1))[-1])


@each_agent
@pytest.mark.parametrize("cwd", ["/src/my.shop", "C:\\src\\my.shop"])
def test_a_session_says_where_it_worked(agent, cwd):
    [reader] = [each for each in READERS if each.name == agent]
    slug = "src-my-shop" if cwd.startswith("/") else "c-src-my-shop"
    place, *touches = reader.workplaces(source(AGENTS[agent](cwd), f"/{slug}/agent-transcripts/a.jsonl"))
    assert place.folder == cwd and [type(each) for each in touches] == [Touch] * 3


@pytest.mark.parametrize(("make", "key"), [(gemini, "id"), (opencode, "info")])
def test_a_whole_document_reads_as_its_lines_and_a_bad_message_costs_no_other(make, key):
    header, *lines = make()
    messages = list({str(line[key]): line for line in lines}.values())
    assert calls([header | {"messages": messages}]) == calls([header, *lines])
    assert len(calls([header | {"summary": "A cart.", "messages": [7, *messages]}])) == 5


def test_gemini_rewinds_and_compresses():
    lines = gemini()
    asked = next(line["id"] for line in lines if CORRECTION in str(line))
    answer = {"timestamp": LATER, "type": "gemini", "content": "So."}
    summary = {"id": "s", "timestamp": LATER, "type": "user", "content": "<state_snapshot>A cart</state_snapshot>"}
    lines += [{"$rewindTo": asked}, answer | {"id": "a", "model": "m"}, summary, answer | {"id": "by the client"}]
    lines += [{"$patch": {"removeIds": [line.get("id") for line in lines[:-2]]}}, answer | {"id": "b", "model": "m"}]
    *earlier, rewound, compressed = calls(lines)
    assert len(earlier) == 5 and "User denied" in brief(rewound["input_messages"])[-1]
    assert brief(compressed["input_messages"]) == [f"user: {summary['content']}", "assistant: So."]
    assert flags(compressed) == {"compacted"}


def test_gemini_responses_that_an_old_version_merged_are_told_apart():
    def call(made, ended):
        name, time = f"ls_{int(START.timestamp() + made)}000_0", (START + timedelta(seconds=ended)).isoformat()
        result = [{"functionResponse": {"id": name, "response": {"output": "a.py"}}}]
        return {"id": name, "name": "ls", "timestamp": time, "status": "success", "result": result}

    lines = gemini()[:4]
    first, second = calls([*lines[:3], lines[3] | {"toolCalls": [call(1, 3), call(2, 3), call(5, 6)]}])
    assert brief(first["output_messages"] + second["output_messages"]) == ["assistant: ls, ls", "assistant: ls"]
    assert brief(second["input_messages"])[-2:] == ["tool: a.py"] * 2


def test_a_subagents_file_is_part_of_its_parents_session():
    (header, *lines), (session, *messages) = gemini(), opencode()
    for call in (
        calls([header | {"kind": "subagent"}, *lines], "/tmp/shop/chats/parent/child.jsonl")[0],
        calls([{"info": session["info"] | {"parentID": "parent"}}, *messages])[0],
        calls(cursor(), f"/agent-transcripts/parent/subagents/{SESSION}004.jsonl")[0],
    ):
        assert (call["session_id"], flags(call)) == ("parent", {"subagent"})


def test_a_fork_shares_its_parents_origin_and_repeats_no_call():
    (header, *entries), (session, *messages) = pi(), opencode()
    later = {"created": (START.timestamp() + 3600) * 1000}
    answer = messages[-1] | {"info": messages[-1]["info"] | {"time": later | {"completed": 1}}}
    forked = header | {"id": "fork", "parentSession": "a.jsonl", "timestamp": entries[-1]["timestamp"]}
    for parent, fork in (
        (pi(), [forked, *entries, entries[-1] | {"id": "new", "timestamp": LATER}]),
        (opencode(), [{"info": session["info"] | {"id": "fork", "time": later}}, *messages, answer]),
    ):
        assert [call["session_id"] for call in calls(fork)] == ["fork"] and verdicts(fork) == []
        assert len({row["origin_id"] for each in (parent, fork) for row in rows(jsonl(each), "session_origins")}) == 1


def test_pi_branches_and_keeps_turns_through_a_compaction():
    lines = pi()
    answer, time = lines[-1], {"timestamp": LATER}
    compaction = {"type": "compaction", "id": "c", "parentId": answer["id"], "summary": "A cart."}
    lines += [compaction | time | {"firstKeptEntryId": answer["id"]}, answer | time | {"id": "a", "parentId": "c"}]
    *_, compacted, branched = calls([*lines, answer | time | {"id": "b", "parentId": "e2"}])
    system, summary, kept = brief(compacted["input_messages"])
    assert (system, kept, flags(compacted)) == ("system: Be exact.", "assistant: Done.", {"compacted"})
    assert "A cart." in summary and own_words(summary.removeprefix("user: ")) == ""
    assert brief(branched["input_messages"]) == ["system: Be exact.", "user: Write a cart."]


def test_opencode_refusals_that_no_person_made():
    session, *messages = opencode()
    unattended = {"info": session["info"] | {"permission": [{"permission": "question", "action": "deny"}]}}
    assert verdicts([unattended, *messages]) == [(True, False)] * 2
    at_once = json.loads(json.dumps(messages))
    at_once[2]["parts"][-1]["state"]["time"] = {"start": 1000, "end": 1010}
    assert verdicts([session, *at_once]) == [(True, False)] * 2
    messages[2]["parts"].append(messages[2]["parts"][-1])  # its id is repeated, as Entire's redaction leaves it
    assert verdicts([session, *messages]).count((False, True)) == 1
    assert flags(calls([session, *messages])[-1]) == {"tool_ids_renamed"}


def test_opencode_keeps_the_words_of_a_refusal_and_waits_for_a_response():
    lines = [line for line in opencode() if CORRECTION not in str(line)]
    state = lines[3]["parts"][-1]["state"]
    state["error"] = f"{state['error'][:-1]} with the following feedback: Sum them."
    del lines[-1]["info"]["time"]["completed"]
    assert rows(jsonl(lines), "rejected_edits")[0]["raw"]["feedback"] == "Sum them."
    assert (len(rows(jsonl(lines), "retry_linkages")), len(calls(lines))) == (1, 4)
    assert "still being written" in readings(jsonl(lines), Ignored)[0].what


def test_copilot_tells_a_rule_from_a_person_and_a_subagent_from_its_parent():
    assert verdicts(json.loads(json.dumps(copilot()).replace("human_response", "host_policy"))) == [(True, False)] * 2
    *lines, last = copilot()
    child = [each | {"agentId": "a"} for each in (lines[1], last | {"data": last["data"] | {"messageId": "own"}})]
    *_, inner, outer = calls([*lines, *child, last])
    assert (len(inner["input_messages"]), flags(inner)) == (1, {"subagent"})
    assert outer == calls(copilot())[-1]


def test_cursor_takes_an_edit_as_applied_unless_it_was_retried_or_cut_off():
    lines = cursor()
    uses = [parts(call["output_messages"])[0]["id"] for call in calls(lines)[:3]]
    assert [row["call_id"] for row in rows(jsonl(lines), "developer_decisions")] == [uses[0], uses[2]]
    assert verdicts([*lines[:2], {"type": "turn_ended", "status": "error"}]) == []
    assert [flags(call) for call in calls(lines)[:2]] == [set(), {"results_omitted"}]


def test_cursor_takes_its_time_and_session_from_wherever_they_are():
    [first, *_] = calls(lines := cursor(), f"/agent-transcripts/{SESSION}004.jsonl")
    assert first["session_id"] == f"{SESSION}004" and first["observed_at"] - START < timedelta(seconds=1)
    lines[0]["message"]["content"] = [{"type": "text", "text": "<user_query>\nGo.\n</user_query>"}]
    [first, *_] = calls(lines, "full.jsonl", about=lambda: About(START + timedelta(days=1), "named"))
    assert (first["session_id"], first["observed_at"].day, flags(first)) == ("named", 6, {"time_assumed"})


def test_a_tool_is_an_edit_only_if_its_arguments_fit():
    assert edits_of("create", {"title": "A bug", "path": "a"}) == edits_of("edit", {"id": 7}) == []
    for tool, key in (("apply_patch", "patchText"), ("ApplyPatch", "input")):
        assert [edit.path for edit in edits_of(tool, {key: patch({"a.py": "a"})})] == ["a.py"]


@pytest.mark.parametrize(
    ("text", "status", "misfit"),
    [
        ("Could not find oldString in the file. It must match exactly", "error", True),
        ("Could not find edits[1] in a.py. The oldText must match exactly", "error", True),
        ("Failed to edit, 0 occurrences found for old_string", "error", True),
        ("No match found", "error", True),
        ("You must read file /a.py before overwriting it.", "error", False),
        ("[Operation Cancelled] Reason: User cancelled operation", "interrupted", False),
        ("so far\n\nCommand timed out after 5 seconds", "interrupted", False),
        ("<command started in background with shellId: s1>", "running", False),
        ("Output: is a word in this file", "ok", False),
    ],
)
def test_what_a_result_says(text, status, misfit):
    assert (result_of(text).status, is_misfit(text)) == (status, misfit)


def test_a_command_that_an_extension_blocked_has_no_exit_code():
    assert command_result("bash", ["Not on a Friday"], {"source": "pi"}, "t").exit_code is None
