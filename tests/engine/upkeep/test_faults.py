"""Kills, races and a full disk. `KILLS=100` and `SEQUENCES=20` in the environment make the long runs."""

import json
import os
import random
from collections import Counter
from datetime import datetime

import polars as pl
import pytest

from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.policies import activate, active_policy, find_policy
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Store
from sediment_assets.engine.publishing.builds import current_build
from sediment_assets.facts.catalog import LOGGED, SHARED_TEXT
from sediment_assets.ingest.quarantine import record_action
from sediment_resources.settings import Settings
from tests.engine.upkeep.following import assert_changes_give_current
from tests.engine.upkeep.workers import Worker, build, command, gc, ingests

KILLS, SEQUENCES = int(os.environ.get("KILLS", 4)), int(os.environ.get("SEQUENCES", 1))


def all_facts(org):
    return [(table, fact) for table, facts in org.facts.items() for fact in facts]


def id_of(table, fact):
    return table, fact[LOGGED[table].id_field]


def written(folder, facts):
    folder.mkdir()
    for table, fact in facts:
        with (folder / f"{table}.jsonl").open("a") as file:
            print(json.dumps(fact, default=datetime.isoformat), file=file)
    return folder


def stored_ids(store):
    """The facts of one snapshot, which must hold none twice and refer to nothing that it lacks."""
    facts = store.facts()
    rows = {table: facts.stored(table).collect() for table in LOGGED | SHARED_TEXT}
    ids = [(table, key) for table, shape in LOGGED.items() for key in rows[table][shape.id_field]]
    assert len(ids) == len(set(ids))
    assert rows["messages"]["hash"].is_unique().all()
    for call in rows["inference_calls"].iter_rows(named=True):
        assert {*call["input_messages"], *call["output_messages"]} <= set(rows["messages"]["hash"])
    assert len(StoredMessages(facts).payloads(rows["inference_calls"]["raw"])) == rows["inference_calls"].height
    assert set(rows["session_commit_observations"]["source_push_id"]) <= set(rows["pushes"]["push_id"])
    return set(ids)


def read(store, folder, version=None):
    return sorted(map(repr, pl.read_delta(store.objects.uri(folder), version=version).iter_rows()))


def last_build(store):
    """Every table of the newest build, as a plain Delta client reads it."""
    record = current_build(store)
    return {t.name: read(store, f"generations/{record.generation}/{t.name}", t.version) for t in record.tables}


def assert_equals_a_build_from_nothing(store, org, facts, folder):
    fresh = Store(Settings(lakehouse=str(folder / "fresh")))
    fresh.objects.put_json(LOCAL_REMOTES, org.local_remotes)
    ingests(fresh, written(folder / "all", facts))
    for action, table, fact_id in store.facts().log.select("action", "fact_table", "fact_id").rows():
        record_action(fresh, action, table, [fact_id], "replayed")
    activate(fresh, active_policy(store))
    build(fresh)
    expected = last_build(fresh)
    assert last_build(store) == expected
    assert {name: read(store, f"current/{name}") for name in TRAINING} == {name: expected[name] for name in TRAINING}
    assert_changes_give_current(store)


def test_kills_lose_and_duplicate_nothing(lake, org, work, tmp_path, current):
    store, chance, kills, seconds = lake.store, random.Random(4), Counter(), {}
    store.objects.put_json(LOCAL_REMOTES, org.local_remotes)

    def run(task, *arguments, check):
        """The first run is timed. Later ones are killed at some point of that time, until one gets through."""
        for _ in range(3 if task in seconds else 0):
            if not Worker(command, task, *arguments).killed_after(chance.uniform(0, seconds[task] * 0.7)):
                return
            kills[task] += 1
            check()
        (worker := Worker(command, task, *arguments)).result()
        seconds.setdefault(task, worker.seconds)

    calls, seen, facts = [], [], set()

    def facts_are_whole():
        assert facts <= stored_ids(store)

    def readers_see_a_whole_build():
        assert current() in (calls, calls[:-1])
        seen.append(last_build(store))

    while kills["ingest"] + kills["build"] < KILLS:
        calls.append(work())
        run("ingest", org.write(), check=facts_are_whole)
        assert stored_ids(store) == (facts := {id_of(*fact) for fact in all_facts(org)})
        before = last_build(store) if current_build(store) else None
        run("build", check=readers_see_a_whole_build)
        run("gc", "--apply", "--margin-hours", 0, check=lambda: (facts_are_whole(), readers_see_a_whole_build()))
        after = last_build(store)
        assert all(tables in (before, after) for tables in seen)
        assert current() == calls
        seen.clear()
    print(dict(kills))
    assert_equals_a_build_from_nothing(store, org, all_facts(org), tmp_path)


def test_three_writers_race_beside_a_build_and_gc(lake, org, work, tmp_path):
    store, days = lake.store, []
    store.objects.put_json(LOCAL_REMOTES, org.local_remotes)
    for day in range(max(3, KILLS // 5)):
        work()
        days.append(written(tmp_path / f"day-{day}", all_facts(org)))
    orders = [
        days,
        *(
            sorted(
                days, key=lambda day, seed=seed: days.index(day) + random.Random(seed + days.index(day)).random() * 3
            )
            for seed in (0, 100)
        ),
    ]
    writers = [Worker(ingests, *order) for order in orders]
    others = [Worker(command, "build"), Worker(command, "gc", "--apply", "--margin-hours", 1)]
    while not all(writer.pipe.poll(0.2) for writer in writers):
        stored_ids(store)
    assert sum(writer.result() for writer in writers) == len(all_facts(org))
    others.append(Worker(command, "build"))
    for worker in others:
        worker.result()
    assert stored_ids(store) == {id_of(*fact) for fact in all_facts(org)}
    assert_equals_a_build_from_nothing(store, org, all_facts(org), tmp_path)


def test_after_a_full_disk_readers_see_the_last_build_and_a_second_run_completes(lake, org, work, current):
    calls = [work()]
    lake.publish()
    before = last_build(lake.store)
    calls.append(work())

    def fails(task, *arguments):
        for file_bytes in (500, 3000):
            with pytest.raises(EOFError):
                Worker(task, *arguments, file_bytes=file_bytes).result()
        stored_ids(lake.store)
        assert (last_build(lake.store), current()) == (before, calls[:1])

    fails(command, "ingest", org.write())
    Worker(command, "ingest", org.write()).result()
    fails(command, "build")
    fails(build)  # the command stops at Dagster's database, which is larger than any file of a table
    Worker(command, "build").result()
    assert current() == calls


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_building_after_every_change_equals_one_build_from_nothing(lake, org, work, tmp_path, seed):
    store, chance, delivered = lake.store, random.Random(seed), {}
    store.objects.put_json(LOCAL_REMOTES, org.local_remotes)
    (loose := tmp_path / "loose.toml").write_text("schema_version = 1\nsplit.eval_fraction = 0.5\n")
    changes = ["ingest", "quarantine", "release", "policy"]
    changes += chance.choices(changes, k=seed % 5)
    for number, change in enumerate(["ingest", *chance.sample(changes, len(changes))]):
        if change == "ingest":  # some facts come late, and some come again
            work(), work()
            sent = {id_of(*fact): fact for fact in all_facts(org) if chance.random() < 0.8}
            known = {None} | {key for table, key in delivered | sent if table == "pushes"}
            sent = {key: fact for key, fact in sent.items() if fact[1].get("source_push_id") in known}
            ingests(store, written(tmp_path / f"delivery-{number}", sent.values()))
            delivered |= sent
        elif change == "policy":
            activate(store, find_policy(store, chance.choice(["sediment-0.6.1", "thorough", str(loose)])))
        else:
            hidden = store.facts().quarantined.rows() if change == "release" else []
            table, fact_id = chance.choice(hidden or [id_of(*fact) for fact in all_facts(org)])
            record_action(store, change, table, [fact_id], "a test")
        build(store)
        if chance.random() < 0.3:
            gc(store)
    assert_equals_a_build_from_nothing(store, org, delivered.values(), tmp_path)
