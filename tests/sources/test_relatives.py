"""What several files say of one call, one edit or one history. The order of reading must not matter."""

from datetime import timedelta

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.files import ingest
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.shapes.text import fingerprint
from tests.sources.examples import APPLIED, START, Rollout, answer, decided, jsonl, otlp, patch, payload


@pytest.fixture(params=[1, -1], ids=["forwards", "backwards"])
def read(request, lake, tmp_path):
    def each_on_its_own(*contents):
        for number, content in enumerate(contents[:: request.param]):
            (file := tmp_path / f"{number}.log").write_bytes(content)
            assert not ingest(lake.store, [str(file)]).rejected
        return lambda table, *columns: sorted(lake.store.facts().visible(table).select(columns).collect().rows())

    return each_on_its_own


def test_a_call_in_a_transcript_and_a_gateway_log_is_one(read, lake, sediment):
    (session := Transcript()).user("go")
    by_id = session.assistant("Looking.")
    tool = session.edit("a.py", "", "a = 1")
    session.assistant("Done.")
    session.assistant("Not logged.")
    logged = [
        payload(id=by_id, response=answer("Looking.")),
        payload(id="by-tool", response=answer(tool=tool), metadata={"session_id": "the gateway's own"}),
        payload(id="by-text", response=answer("Done.")),
        payload(id="title", response=answer("A title")),
    ]
    calls = read(session.encode(), jsonl(logged))("inference_calls", "gateway_provider", "session_id")
    assert calls == [("litellm", "session")] * 4 + [("unknown", "session")]
    assert lake.build().rows("call_decisions")["inference_call_id"].to_list() == ["litellm:by-tool"]
    sediment("quarantine", "inference_calls", "litellm:by-tool", "--reason", "private")
    assert lake.store.facts().counts()["inference_calls"] == 4


@pytest.mark.parametrize("partial", [True, False])
def test_a_gateways_partial_request_yields_to_the_transcripts(read, partial):
    (thread := Rollout(tools=[{"type": "function", "name": "read"}])).user("go")
    thread.say("Done.")
    parameters = {"previous_response_id": "earlier"} if partial else {}
    logged = payload(response=answer("Done."), metadata={"session_id": thread.id}, model_parameters=parameters)
    [(call_id, messages)] = read(thread.encode(), jsonl([logged]))(
        "inference_calls", "inference_call_id", "input_messages"
    )
    assert (call_id, len(messages)) == ("litellm:chatcmpl-1", 2 if partial else 1)


def test_a_gateway_loses_no_call_to_a_repeated_id(read):
    first, second = payload(), payload(startTime=payload()["startTime"] + 60)
    assert len(read(jsonl([first, second]), jsonl([second]))("inference_calls", "observed_at")) == 2


@pytest.mark.parametrize("turn_id", [None, "auto-compact-1"])
def test_codex_loses_nothing_to_repeated_ids(read, lake, turn_id):
    threads = [Rollout(now=START + timedelta(hours=hour)) for hour in (0, 1)]
    for thread in threads:
        for number, output in enumerate(["patch rejected by user", APPLIED]):
            thread.user("go", turn_id and "another turn")
            thread.user("go", turn_id)
            thread.call("apply_patch", patch({"a.py": f"a = {number}"}), output, call_id="call_0")
    facts = read(*(thread.encode() for thread in (*threads, threads[0])))
    tables = ("inference_calls", "developer_decisions", "rejected_edits", "retry_linkages")
    assert [len(facts(table, "session_id")) for table in tables] == [4, 4, 2, 2]
    assert lake.build().rows("judged_edits").sort("edited_at")["applied"].to_list() == [False, True] * 2


def test_a_persons_verdict_in_telemetry_outranks_the_implicit_one(read):
    (session := Transcript()).user("go")
    clicked, allowed = (session.edit(f"{name}.py", "", "a = 1")["id"] for name in ("clicked", "allowed"))
    result = {"session.id": "session", "tool_use_id": clicked, "tool_name": "Write", "success": "true"}
    events = [
        decided(clicked),
        otlp("claude_code.tool_result", result | {"tool_input": '{"file_path": "/repo/clicked.py"}'}),
        decided(allowed, source="config"),
        decided("elsewhere", "reject", "user_reject"),
    ]
    assert read(session.encode(), jsonl(events))("developer_decisions", "file_path", "accepted", "explicit") == [
        ("", False, True),
        ("/repo/allowed.py", True, False),
        ("/repo/clicked.py", True, True),
    ]


def test_a_refusal_and_its_retry_from_a_hook_give_way_to_the_transcripts(read):
    (session := Transcript()).user("go")
    session.assistant(refused := session.tool("Write", file_path="/repo/a.py", content="a = 1"))
    session.refuse(refused, "Make it two.")
    retry, events = session.edit("a.py", "", "a = 2")["id"], []
    for call in (refused["id"], "unseen"):
        edit = {"session.id": "session", "agent": "claude-code", "tool_name": "Write", "file_path": "/repo/a.py"}
        events.append(otlp("sediment.rejected_edit", edit | {"tool_use_id": call, "proposed": "a = 1"}))
        events.append(otlp("sediment.retry_linkage", edit | {"rejected_call_id": call, "accepted_call_id": retry}))
    facts = read(session.encode(), jsonl(events * 2))
    assert [(call, "Make it two" in raw) for call, raw in facts("rejected_edits", "call_id", "raw")] == [
        (refused["id"], True),
        ("unseen", False),
    ]
    assert facts("retry_linkages", "rejected_call_id", "accepted_call_id") == [
        (refused["id"], retry),
        ("unseen", retry),
    ]


def test_telemetry_tells_which_of_a_scripts_patches_a_person_approved(read):
    (thread := Rollout()).user("go")
    events = []
    for second, name in enumerate(["asked", "remembered"]):
        thread.call("exec", "run()", "{}", {name: {"type": "add", "content": "a = 1"}}, f"exec-{name}")
        values = {"conversation.id": thread.id, "call_id": f"exec-{name}", "tool_name": "apply_patch"}
        verdict, result = {"decision": "approved_for_session", "source": "User"}, {"arguments": patch({name: "a = 1"})}
        events.append(otlp("codex.tool_decision", values | verdict, seconds=second))
        events.append(otlp("codex.tool_result", values | result | {"success": "true"}))
    decisions = read(thread.encode(), jsonl(events))("developer_decisions", "file_path", "explicit")
    assert decisions == [("asked", True), ("remembered", False)]


def test_a_copied_turn_that_was_stored_as_a_call_is_hidden_once(lake, tmp_path):
    (thread := Rollout()).user("go", "external-import-turn-1")
    thread.say("copied")
    (tmp_path / "rollout.jsonl").write_bytes(thread.encode())
    call_id = f"codex:{fingerprint('external-import-turn-1', 1)}"
    stored = {"inference_call_id": call_id, "org_id": "local", "session_id": thread.id, "gateway_provider": "unknown"}
    (tmp_path / "inference_calls.jsonl").write_bytes(jsonl([stored | {"input_messages": [], "output_messages": []}]))

    def calls_after(name):
        ingest(lake.store, [str(tmp_path / name)])
        return lake.store.facts().counts()["inference_calls"]

    assert (calls_after("inference_calls.jsonl"), calls_after("rollout.jsonl")) == (1, 0)
    record_action(lake.store, "release", "inference_calls", [call_id], "wanted")
    assert calls_after("rollout.jsonl") == 1


def test_a_codex_fork_adds_only_its_own_work(read, lake):
    (parent := Rollout()).user("go")
    parent.call("apply_patch", patch({"a.py": "a = 1"}))
    (fork := Rollout(now=parent.now + timedelta(hours=1), parent=parent)).user("more")
    fork.say("done")
    facts = read(parent.encode(), fork.encode())
    assert facts("inference_calls", "session_id") == [(parent.id,), (fork.id,)]
    assert [
        (session, time < parent.now + timedelta(seconds=1))
        for session, time in facts("developer_decisions", "session_id", "occurred_at")
    ] == [(parent.id, True)]
    assert lake.build().rows("session_families")["family_id"].to_list() == [parent.id] * 2


def test_resumed_claude_code_sessions_are_one_family_and_a_subagent_is_of_its_session(read, lake):
    first, stranger, helper = Transcript("first"), Transcript("stranger"), Transcript("first", agent_id="a1")
    for session in (first, stranger, helper):
        session.user("go")
        session.assistant("ok")
    first.compact("summary")
    first.assistant("again")
    copies = {"kept": first.lines[:2], "renamed": [line | {"sessionId": "renamed"} for line in first.lines[2:]]}
    forks = [Transcript(name, now=first.now, head=lines[-1]["uuid"], lines=lines) for name, lines in copies.items()]
    for fork in forks:
        fork.user("more")
        fork.assistant("done")
    assert len(read(*(each.encode() for each in (first, stranger, helper, *forks)))("inference_calls", "model")) == 6
    families = dict(lake.build().rows("session_families").rows())
    assert families == {"first": "first", "kept": "first", "renamed": "first", "stranger": "stranger"}
