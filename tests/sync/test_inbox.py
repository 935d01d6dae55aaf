"""What the lakehouse makes of deliveries."""

import gzip
import json

import polars as pl
import pytest

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts import readings
from sediment_assets.facts.catalog import STORED
from sediment_assets.ingest.discovery import transcripts_of
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.sync.inbox import receive, waiting
from sediment_resources.mirror.clone import Clone
from sediment_resources.settings import Settings
from tests.sources.examples import Rollout, patch
from tests.sync.laptops import delivered

HEADER = {"sediment_delivery": 1, "edition": 1, "transcript": "one.jsonl"}
CALL = {"input_messages": [], "output_messages": [[0, 1]], "raw": {}}
ORDER = {"fact_table": "session", "fact_id": "one", "action": "release", "reason": "mine"}


def facts(store):
    when_stored = pl.selectors.by_name("added_in_version", "captured_at", require_all=False)
    tables = STORED.keys() - {"clone_registrations", "session_authors"}
    return {name: sorted(map(repr, store.table(name).scan().drop(when_stored).collect().rows())) for name in tables}


def test_the_facts_are_those_of_an_import_and_the_sender_is_their_author(laptop, lake, sediment, tmp_path):
    session = laptop.session("one")
    session.assistant(tool := session.tool("Write", file_path=f"{session.cwd}/a.py", content="a = '\ud800é'"))
    session.refuse(tool, "Make it two.")
    session.edit("a.py", "", "a = 2")
    session.compact("So far, so good.")
    session.assistant(session.tool("Count", of=[1e400, 10**30, 1.10]))
    (thread := Rollout(str(laptop.shop.path), tools=[{"name": "apply_patch"}])).user("go")
    thread.call("apply_patch", patch({"b.py": "b = 1"}))
    for each in (session, thread):
        laptop.save(each)
    assert sediment("sync").code == 0
    assert sediment("sync", "receive", "--json").json["files"] == {"delivered": 2}
    direct, clone = Store(Settings(lakehouse=str(tmp_path / "direct"))), Clone.at(laptop.shop.path)
    import_clone(direct, registration_of(clone), transcripts_of(clone).files)
    assert (synced := facts(lake.store)) == facts(direct)
    assert all(synced[name] for name in ("retry_linkages", "tool_definitions", "session_repositories"))
    authors = lake.store.table("session_authors").scan().select("session_id", "user_id").collect()
    assert (dict(authors.rows()), waiting(lake.store)) == ({"one": "ada", thread.id: "ada"}, [])


def deliver(store, name, *lines):
    store.objects.put(f"inbox/bob/{name}", gzip.compress("".join(f"{json.dumps(each)}\n" for each in lines).encode()))


@pytest.mark.parametrize(
    "line",
    [
        {"table": "quarantine_records", "fields": ORDER},
        {"table": "clone_registrations", "fields": {"host": "h", "repo": "a/b", "default_branch": "m", "path": "."}},
        {"table": "session_origins", "fields": {"org_id": "local", "session_id": "a", "origin_id": "b"}},
        {"table": "inference_calls", "fields": CALL},
        {"table": "inference_calls", "fields": CALL | {"output_messages": [[0, 2**30]]}},
        {"table": "inference_calls", "fields": CALL | {"output_messages": []}, "source_lines": 1},
        {"table": "developer_decisions", "fields": {"decision_id": "d", "raw": {"flags": 1}}, "marks": ["m"]},
        ["no object"],
    ],
)
def test_a_record_that_a_laptop_may_not_send_is_kept_aside(lake, line):
    deliver(
        lake.store, "a", HEADER, line, {"table": "session_origins", "fields": {"session_id": "a", "origin_id": "b"}}
    )
    summary, broken = receive(lake.store)
    assert (summary.stored, summary.rejected, broken) == ({"session_origins": 1}, {"invalid_record": 1}, [])


def test_a_delivery_that_cannot_be_read_stays_and_the_others_land(laptop, lake, sediment):
    laptop.save(laptop.session("one"))
    sediment("sync")
    lake.store.objects.put("inbox/bob/cut", lake.store.objects.get(waiting(lake.store)[0])[:-9])
    deliver(lake.store, "newer", HEADER | {"sediment_delivery": 2})
    deliver(lake.store, "quarantine_records.jsonl", ORDER | {"org_id": "local"})
    ran = sediment("sync", "receive")
    assert (ran.code, "upgrade sediment-lakehouse" in ran.err) == (1, True)
    assert sorted(waiting(lake.store)) == [f"inbox/bob/{name}" for name in ("cut", "newer", "quarantine_records.jsonl")]
    assert lake.store.facts().counts()["inference_calls"] == 2


def test_a_laptop_that_is_upgraded_betters_what_its_old_readers_sent(laptop, lake, sediment):
    laptop.save(laptop.session("one"))
    sediment("sync")
    header, *lines = map(json.loads, delivered(lake.store).splitlines())
    lake.store.objects.delete(waiting(lake.store))
    for edition, table in ((readings.EDITION - 1, "inference_calls"), (readings.EDITION, "call_continuations")):
        deliver(lake.store, "a", header | {"edition": edition}, *lines)
        assert receive(lake.store)[0].stored[table] == 2
