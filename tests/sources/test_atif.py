"""Trajectories as Harbor's agents write them."""

import json

import pytest

from sediment_assets.facts.records import Ignored, Unreadable
from sediment_assets.ingest.files import ingest
from tests.sources.examples import brief, jsonl, readings, rows
from tests.sources.test_any_format import claude_code

TIME = "2026-01-05T09:00:00Z"


def user(words, source="user", **more):
    return {"source": source, "message": words, "timestamp": TIME} | more


def agent(words, *tools, results=(), **more):
    calls = [{"tool_call_id": key, "function_name": name, "arguments": given} for key, name, given in tools]
    return user(words, "agent", tool_calls=calls or None, observation={"results": list(results)}, **more)


def trajectory(*steps, name="terminus-2", **more):
    about = {"schema_version": "ATIF-v1.7", "session_id": "run-0001", "agent": {"name": name, "version": "2"}}
    return about | {"steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)]} | more


def saved(document):
    return json.dumps(document, indent=2).encode()


def prompts(document):
    return [(brief(call["input_messages"]), json.loads(call["raw"])["flags"]) for call in rows(saved(document))]


def test_each_step_of_the_agent_is_a_call_in_order():
    picture = [{"type": "text", "text": "see"}, {"type": "image", "source": {"path": "a.png"}}]
    first = agent("ls", ("a", "bash", {}), results=[{"content": "a.py"}], metrics={"prompt_tokens": 9}, model_name="m")
    raw = agent("raw", results=[{"content": "screen"}])
    calls = rows(saved(trajectory(user("Be exact.", "system"), user(picture), first, raw, agent("done"))))
    assert [(call["model"], call["input_tokens"]) for call in calls] == [("m", 9), (None, None), (None, None)]
    assert calls[0]["observed_at"] < calls[1]["observed_at"] < calls[2]["observed_at"]
    roles = [json.loads(message)["role"] for message in calls[-1]["input_messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert json.loads(calls[-1]["raw"])["flags"] == ["images_omitted", "reconstructed"]


@pytest.mark.parametrize("mark", [{"is_copied_context": True}, {"llm_call_count": 0}, {"llm_call_count": 2}])
def test_a_step_that_is_not_one_call_is_only_history(mark):
    document = trajectory(user("go"), agent("earlier", **mark), user("more"), agent("now"))
    assert prompts(document) == [(["user: go", "assistant: earlier", "user: more"], ["reconstructed"])]
    assert len(readings(saved(document), Ignored)) == 1


def test_a_compaction_and_each_subagent_start_a_conversation():
    cut = user("Compacted.", "system", extra={"context_management": {"type": "compaction", "boundary": "replace"}})
    aside = {"extra": {"is_sidechain": True, "agent_id": "a1"}}
    steps = user("go"), user("look", **aside), agent("one"), agent("seen", **aside), cut, user("summary"), agent("two")
    document = trajectory(*steps, subagent_trajectories=[trajectory(user("sum up"), agent("sum"), session_id=None)])
    assert prompts(document) == [
        (["user: go"], ["reconstructed"]),
        (["user: look"], ["reconstructed", "subagent"]),
        (["user: summary"], ["compacted", "reconstructed"]),
        (["user: sum up"], ["reconstructed", "subagent"]),
    ]
    assert {call["session_id"] for call in rows(saved(document))} == {"run-0001"}


@pytest.mark.parametrize(
    ("name", "result", "accepted"),
    [
        ("claude-code", {"content": "Done."}, [True]),
        ("claude-code", {"content": "No.", "extra": {"tool_result_is_error": True}}, []),
        ("claude-code", {"content": "The user doesn't want to proceed with this tool use."}, [False]),
        ("claude-code", {}, []),
        ("another", {"content": "Done."}, []),
    ],
)
def test_the_edit_of_a_known_agent_is_judged_by_its_result(name, result, accepted):
    step = agent(
        "", ("t", "Write", {"file_path": "/app/a.py", "content": "a"}), results=[result | {"source_call_id": "t"}]
    )
    decisions = rows(saved(trajectory(user("go"), step, name=name)), "developer_decisions")
    assert [each["accepted"] for each in decisions] == accepted


def test_runs_that_share_a_placeholder_for_an_id_are_apart_and_a_grown_one_keeps_its_calls():
    def ids(*steps):
        return [
            (c["session_id"], c["inference_call_id"]) for c in rows(saved(trajectory(*steps, session_id="unknown")))
        ]

    [one], [other] = (ids(user(words), agent("ok")) for words in ("go", "stop"))
    assert (set(one) & set(other), ids(user("go"), agent("ok"), user("more"), agent("ok"))[0]) == (set(), one)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": [user("go"), {"source": "tool", "message": ""}]}, "steps[1].source"),
        ({"schema_version": "ATIF-v2.0"}, "schema_version"),
    ],
)
def test_a_bad_trajectory_is_kept_aside_whole_and_the_next_lands(change, cause):
    good = trajectory(user("go"), agent("ok"))
    [bad] = readings(content := jsonl([good | change, good]), Unreadable)
    assert (cause in bad.detail, len(rows(content))) == (True, 1)


def test_a_trial_gives_its_agents_own_transcript_in_the_place_of_the_trajectory(lake, tmp_path):
    (folder := tmp_path / "job/trial/agent/sessions").mkdir(parents=True)
    (folder / "run-0001.jsonl").write_bytes(jsonl(claude_code()))
    untimed = trajectory(user("go", timestamp=None), agent("ok", timestamp=None), name="claude-code")
    (file := folder.parent / "trajectory.json").write_bytes(b"\xef\xbb\xbf" + saved(untimed).replace(b"\n", b"\r\n"))
    assert ingest(lake.store, [str(tmp_path / "job")]).stored["inference_calls"] == 3
    assert ingest(lake.store, [str(file)]).stored["inference_calls"] == 1
