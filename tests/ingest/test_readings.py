"""One event that is read again, and two events with one id."""

import json
from datetime import UTC, datetime

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.facts import readings
from sediment_assets.facts.records import Record
from sediment_assets.ingest.files import ingest
from sediment_assets.ingest.intake import Intake
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.sources.claude_code.reader import read
from tests.sources.test_claude_code import source

APPROVED = {"decision": "accept", "source": "user_temporary"}
TABLES = ("inference_calls", "developer_decisions", "rejected_edits", "retry_linkages")


@pytest.fixture
def take(lake, tmp_path):
    def run(*sessions):
        (folder := tmp_path / "transcripts").mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        for number, session in enumerate(sessions):
            (folder / f"{number}.jsonl").write_bytes(session.encode())
        return ingest(lake.store, [str(folder)])

    return run


def corrected(name, tool_id=None, **message):
    """A refused Write, and its approved retry."""
    t = Transcript(name)
    t.user(f"Write {name}")
    for text in ("draft", "final"):
        tool = t.tool("Write", file_path=f"/repo/{name}.py", content=f"{name} = '{text}'")
        t.assistant(tool := tool | {"id": tool_id or tool["id"]}, **message)
        t.refuse(tool, f"finish {name}") if text == "draft" else t.result(tool, permissionDecision=APPROVED)
    t.assistant("Finished.", **message)
    return t


def counts(lake):
    return [lake.store.facts().counts()[table] for table in TABLES]


def store_as_first_release(lake, session):
    """Without ranks, marks, approvals or exactness, and with a redaction that took code for a secret."""

    def plainly(record):
        fields = dict(record.fields)
        if record.table == "inference_calls":
            fields |= {"raw": b'{"source": "claude-code", "flags": []}', "input_messages": []}
        fields |= {"explicit": False} if fields.get("accepted") else {"proposed": "?"} if "proposed" in fields else {}
        return Record(record.table, fields, record.line)

    intake = Intake(lake.store)
    intake.add("old", map(plainly, read(source(session))))
    intake.flush()


def test_reading_again_brings_facts_up_to_date_and_doubles_none(lake, take):
    store_as_first_release(lake, session := corrected("a"))
    pinned, hidden = lake.store.facts(), lake.shown("inference_calls")[0]["inference_call_id"]
    before = [pinned.visible(table).collect() for table in TABLES]
    record_action(lake.store, "quarantine", "inference_calls", [hidden], "private")

    assert take(session).stored == {"call_continuations": 3, "edit_rereadings": 4}
    assert counts(lake) == [2, 2, 1, 1]
    assert all(call["input_messages"] and call["inference_call_id"] != hidden for call in lake.shown("inference_calls"))
    assert hidden not in {row["inference_call_id"] for row in lake.shown("call_continuations")}
    assert [row["explicit"] for row in lake.shown("developer_decisions")] == [True, True]
    assert lake.shown("rejected_edits")[0]["proposed"] == "a = 'draft'"
    assert not take(session).stored
    then = lake.store.facts(pinned.versions)
    assert all(then.visible(table).collect().equals(rows) for table, rows in zip(TABLES, before, strict=True))


def test_a_later_edition_wins_and_an_earlier_one_does_not(lake, take, monkeypatch):
    take(session := corrected("a"))
    for step, stored in ((1, 3), (-1, 0)):
        monkeypatch.setattr(readings, "EDITION", readings.EDITION + step)
        assert take(session).stored["call_continuations"] == stored


@pytest.mark.parametrize("order", [1, -1])
def test_the_reading_with_fewer_gaps_wins_in_either_order(lake, take, order):
    whole = corrected("a")
    for session in [whole, Transcript(lines=whole.lines[1:])][::order]:
        take(session)
    assert [call["raw"]["flags"] for call in lake.shown("inference_calls")] == [["reconstructed"]] * 3


@pytest.mark.parametrize("repeated", [{"tool_id": "Write:0"}, {"id": "chat-0"}, {"tool_id": "Write:0", "id": "chat-0"}])
def test_repeated_ids_lose_nothing(lake, take, repeated):
    sessions = [corrected(name, **repeated) for name in "ab"]
    take(*sessions)
    assert counts(lake) == [6, 4, 2, 2]
    assert not take(*sessions[::-1]).stored
    pairs = lake.shown("dpo_retry")
    said = {
        pair["metadata"]["feedback"]: [
            pair[side][0]["tool_calls"][0]["function"]["arguments"]["content"] for side in ("rejected", "chosen")
        ]
        for pair in pairs
    }
    assert said == {f"finish {name}": [f"{name} = 'draft'", f"{name} = 'final'"] for name in "ab"}


def test_a_stored_fact_keeps_its_repeated_id_and_the_others_join_it(lake, take):
    store_as_first_release(lake, session := corrected("a", "Write:0"))
    assert counts(lake) == [3, 1, 1, 1]
    take(session, corrected("b", "Write:0"))
    assert counts(lake) == [6, 4, 2, 2]


@pytest.mark.parametrize("change", [("line_a", "copied"), ("final", "REDACTED")], ids=["new uuids", "redacted"])
def test_a_copy_is_no_second_event(lake, take, change):
    session = corrected("a", "Write:0", id="chat-0")
    take(session, Transcript(lines=json.loads(json.dumps(session.lines).replace(*change))))
    assert counts(lake) == [3, 2, 1, 1]


def test_a_repeated_response_id_does_not_make_sessions_relatives(lake, take):
    first, later = corrected("a", id="chat-0"), corrected("b", id="chat-0")
    later.lines = json.loads(json.dumps(later.lines).replace("2026-01-05", "2026-01-06"))
    fork = Transcript(
        "fork", now=first.now, head=first.head, lines=[line | {"sessionId": "fork"} for line in first.lines]
    )
    fork.user("on")
    fork.assistant("More.", id="chat-0")
    take(first, later, fork)
    assert lake.build().rows("session_families").rows() == [("a", "a"), ("b", "b"), ("fork", "a")]


def test_the_last_response_waits_only_if_the_session_itself_is_recent(lake, take):
    live = Transcript("live", now=datetime.now(UTC))
    live.user("go")
    live.assistant("So far")
    summary = take(corrected("copied"), live)
    assert (summary.stored["inference_calls"], summary.ignored.total()) == (3, 1)


def test_the_clients_other_files_give_no_warning(lake, tmp_path, caplog):
    session = tmp_path / "projects/shop/0b1e5c1a-0000-4000-8000-000000000000"
    for name in ("subagents/model-calls/calls.jsonl.record", "subagents/agent-a.meta.json", "tool-results/b.txt"):
        (session / name).parent.mkdir(parents=True, exist_ok=True)
        (session / name).write_text("{}")
    assert not ingest(lake.store, [str(session)]).files
    assert "gave nothing" not in caplog.text
