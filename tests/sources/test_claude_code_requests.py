"""What recent versions of Claude Code record: requests, who let a tool run, and the turns that a compaction keeps."""

import hashlib
import json

import pytest

from sediment_assets.demo.transcript import Transcript, text
from sediment_assets.facts.records import Ignored
from sediment_assets.ingest.files import ingest
from sediment_assets.sources.claude_code.edits import REFUSAL
from tests.sources.examples import brief
from tests.sources.test_claude_code import context, flags, propose, readings, rows

TOOLS = [{"name": "Edit", "description": "Edits.", "input_schema": {"type": "object"}}]
DENIED = "Permission for this tool use was denied."


@pytest.fixture
def t():
    transcript = Transcript()
    transcript.user("go")
    return transcript


def digest(role, *content):
    spelled = json.dumps({"role": role, "content": content}, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(spelled.replace("1e-05", "0.00001").encode()).hexdigest()


def ask(t, name, tail, *blocks, **request):
    """Record a request, and give the response to it."""
    t.lines.append({"type": "api-request", "id": name, "shapeHash": "shape", "keep": 0, "tail": tail} | request)
    t.assistant(*blocks)
    for line in t.lines[-len(blocks) :]:
        line["requestRef"] = name


def recorded(t):
    """Two calls. Only the first prompt is spelled out, since the client added to it."""
    shape = {"system": [text("Be"), text("brief")], "tools": TOOLS}
    t.lines.append({"type": "api-request-shape", "shapeHash": "shape", "shape": shape})
    message = {"role": "user", "content": [text("CLAUDE.md"), text("go")]}
    t.lines.append({"type": "api-request-blob", "hash": "first", "message": message})
    tools = [t.tool("Read", é=0.00001), t.tool("Edit", file_path="a.py", new_string="b")]
    ask(t, "one", ["first"], "On it.", *tools)
    results = [t.result(tool, tool["name"])["message"]["content"][0] for tool in reversed(tools)]
    ask(t, "two", [digest("assistant", text("On it."), *tools), digest("user", *results)], "Done.", base="one", keep=1)
    return t


def test_a_recorded_request_is_the_prompt(t):
    first, second = rows(recorded(t))
    opening = ["system: Be, brief", "user: CLAUDE.md, go"]
    assert brief(first["input_messages"]) == opening
    assert brief(second["input_messages"]) == [*opening, "assistant: On it., Read, Edit", "tool: Edit", "tool: Read"]
    [tools], raw = rows(t, "tool_definitions"), json.loads(second["raw"])
    assert (tools["raw"]["tools"], raw["definitions_id"], raw["exact"]) == (TOOLS, tools["definitions_id"], True)
    assert readings(t, Ignored, settled=False) == []


@pytest.mark.parametrize(
    "damage", [(b'"content": "Read"', b'"content": "REDACTED"'), (b'"base": "one"', b'"base": ""')]
)
def test_a_request_that_cannot_be_put_together_is_rebuilt_and_says_so(t, damage):
    call = rows(recorded(t).encode().replace(*damage))[1]
    assert brief(call["input_messages"])[:3] == ["system: Be, brief", "user: go", "assistant: On it., Read, Edit"]
    assert "reconstructed" in flags(call) and not json.loads(call["raw"])["exact"]


def test_tools_and_exactness_reach_the_rows(t, lake, tmp_path):
    recorded(t).lines[-4]["permissionDecision"] = {
        "decision": "accept",
        "source": "user_temporary",
    }
    old = Transcript("old")
    old.user("go")
    old.refuse(propose(old))
    for session in (t, old):
        (file := tmp_path / f"{session.session_id}.jsonl").write_bytes(session.encode())
        ingest(lake.store, [str(file)])
    said = {
        row["metadata"]["session_id"]: (
            row["metadata"]["prompt_exact"],
            row["metadata"]["prompt_reconstructed"],
            row["tools"],
        )
        for row in lake.shown("kto")
    }
    function = {"name": "Edit", "description": "Edits.", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": function}]
    assert said == {"session": (True, False, tools), "old": (False, True, tools)}


def test_rendered_attachments_are_context_without_a_recorded_request(t):
    t.add("attachment", attachment={"type": "instructions"}, rendered=[{"content": "CLAUDE.md"}], renderedRole="user")
    t.add("attachment", attachment={"type": "date"}, rendered=[{"content": "Monday"}], renderedRole="system")
    assert context(t) == (["user: go", "user: CLAUDE.md", "system: Monday"], [])


def test_cached_tokens_are_kept(t):
    t.assistant("hi", usage={"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 500})
    raw = json.loads(rows(t)[0]["raw"])
    assert (raw["cache_read_tokens"], raw["cache_write_tokens"]) == (40, 500)


@pytest.mark.parametrize(
    ("permission", "explicit"),
    [
        ({"source": "user_temporary", "grantScope": "once"}, True),
        ({"source": "user_permanent"}, True),
        ({"source": "user_temporary", "reasonType": "rule", "ruleSource": "session"}, False),
        ({"source": "config", "reasonType": "mode"}, False),
        ({"source": "hook"}, False),
    ],
)
def test_an_accept_is_explicit_if_a_person_approved_this_edit(t, permission, explicit):
    t.result(propose(t), permissionDecision={"decision": "accept"} | permission)
    assert [(row["accepted"], row["explicit"]) for row in rows(t, "developer_decisions")] == [(True, explicit)]


def rejected_by(source):
    return {"permissionDecision": {"decision": "reject", "source": source}, "toolDenialKind": "permission-rule"}


REFUSALS = {
    "of a subagent's edit": (f"{DENIED} The tool use was rejected (eg.). The user said:\nno", {}, ["no"]),
    "without words": (f"{DENIED} The tool use was rejected (eg.). Try a different approach.", {}, [None]),
    "with a reminder": (f"{REFUSAL} the user said:\nno\n<system-reminder>hush</system-reminder>", {}, ["no"]),
    "in a host's words": ("no", rejected_by("user_reject") | {"holdsPersonsWords": True}, ["no"]),
    "in new words, by a person": ("Declined.", {"toolDenialByPerson": True}, [None]),
    "in new words, by its kind": ("Declined.", {"toolDenialKind": "user-rejected"}, [None]),
    "nobody was there to ask": (f"{DENIED} It requires approval, so it was denied automatically.", {}, []),
    "a rule": (REFUSAL, rejected_by("config"), []),
    "not a person": (REFUSAL, {"toolDenialByPerson": False}, []),
    "an interrupt": (REFUSAL, {"toolDenialKind": "interrupted"}, []),
    "stopped": (f"{REFUSAL} Correction: this call was stopped while running, not refused before it ran.", {}, []),
}


@pytest.mark.parametrize(("words", "fields", "feedback"), REFUSALS.values(), ids=REFUSALS)
def test_refusals(t, words, fields, feedback):
    t.result(propose(t), words, error=True, **fields)
    assert [row["raw"].get("feedback") for row in rows(t, "rejected_edits")] == feedback


def compacted(t, form):
    """Returns the lines that were kept, and the summary."""
    t.assistant("old")
    t.user("kept")
    t.result(propose(t))
    kept, summary = t.lines[-3:], "summary-line"
    ends = {"headUuid": kept[0]["uuid"], "tailUuid": kept[-1]["uuid"]}
    named = {"anchorUuid": summary} | (
        ends if form == "preservedSegment" else {"uuids": [line["uuid"] for line in kept]}
    )
    t.add("system", subtype="compact_boundary", parentUuid=None, compactMetadata={form: named})
    return kept, t.user("summary", isCompactSummary=True, uuid=summary)


@pytest.mark.parametrize("form", ["preservedSegment", "preservedMessages"])
@pytest.mark.parametrize("follows_summary", [True, False])
def test_kept_turns_follow_the_summary(t, form, follows_summary):
    kept, summary = compacted(t, form)
    t.user("on", parentUuid=(summary if follows_summary else kept[-1])["uuid"])
    t.assistant("next")
    expected = ["user: summary", "user: kept", "assistant: Edit", "tool: Done.", "user: on", "assistant: next"]
    assert context(t) == (expected, ["compacted"])
    assert brief(rows(t)[1]["input_messages"]) == ["user: go", "assistant: old", "user: kept"]


@pytest.mark.parametrize("form", ["preservedSegment", "preservedMessages"])
def test_a_forks_copy_of_a_kept_call_says_that_its_history_is_missing(t, form):
    kept, summary = compacted(t, form)
    t.lines, t.head = [*t.lines[-2:], kept[0] | {"parentUuid": summary["uuid"]}, *kept[1:]], kept[-1]["uuid"]
    assert context(t) == (["user: summary", "user: kept", "assistant: Edit", "tool: Done."], ["compacted"])
    assert "history_missing" in flags(rows(t)[0])
