import os
import time
import uuid
from datetime import timedelta

import polars as pl

from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.publishing.gc import collect
from sediment_assets.engine.publishing.publish import finished_build
from sediment_assets.engine.quarantine.lineage import record_bundle


def age(lake):
    """Make every file two days old."""
    for path in lake.store.local_folder.rglob("*"):
        os.utime(path, (time.time() - 2 * 86400,) * 2)


def published(store, build):
    record = latest_build(store, build_id=build.snapshot.build_id)
    folder = store.objects.uri(f"generations/{record.generation}")
    return {t.name: pl.read_delta(f"{folder}/{t.name}", version=t.version).to_dicts() for t in record.tables}


def test_gc_drops_what_is_superseded_and_keeps_facts_pins_and_the_newest_build(lake, work, sediment, current):
    store, calls = lake.store, [work()]
    pinned = lake.publish()
    assert sediment("pin", "--note", "model 1").code == 0
    calls.append(work())
    unpinned = lake.publish()
    shown = {name: lake.shown(name, pinned) for name in TABLES}
    tables = published(store, pinned)

    record_bundle(store, pinned.snapshot.build_id, "/elsewhere/first")
    record_bundle(store, unpinned.snapshot.build_id, "/elsewhere/second")
    record_bundle(store, unpinned.snapshot.build_id, store.objects.uri("bundles/expired"))
    said = sediment("quarantine", "inference_calls", calls[1], "--reason", "a secret").out
    assert all(word in said for word in (unpinned.snapshot.build_id, "/elsewhere/second", "sft_curated 1"))
    assert not any(word in said for word in (pinned.snapshot.build_id, "/elsewhere/first", "expired"))
    superseded = lake.publish()
    sediment("release", "inference_calls", calls[1], "--reason", "no secret")
    newest = lake.publish()
    found = sediment("holders", "inference_calls", calls[0], "--json").json
    assert [build["pinned"] for build in found["builds"]] == [True, False, False, False]
    assert {"attributions", "rollouts", "sft_curated"} <= set(found["builds"][0]["tables"])

    facts, files = lake.shown("inference_calls"), store.objects.keys("")
    dry = sediment("gc", "--json", "--margin-hours", 0).json
    assert store.objects.keys("") == files
    assert dry["generations"] == [superseded.snapshot.generation]
    assert sediment("gc", "--apply", "--json", "--margin-hours", 0).json == dry | {"applied": True}
    assert not (store.local_folder / "generations" / superseded.snapshot.generation).exists()
    assert "have been removed" in sediment("pin", superseded.snapshot.build_id).err
    assert dry["files"]["staging"]["files"]
    age(lake)
    sediment("gc", "--apply")

    assert len(list((store.local_folder / "facts/inference_calls").glob("*.parquet"))) == 1
    assert lake.shown("inference_calls") == facts
    assert published(store, pinned) == tables
    assert finished_build(store, newest.snapshot)
    assert current() == calls
    store.objects.delete(store.objects.keys("staging"))  # so the old snapshot is read from the merged facts
    assert {name: lake.shown(name, type(pinned)(store, pinned.snapshot)) for name in TABLES} == shown

    assert sediment("unpin", pinned.snapshot.generation).code == 0
    assert "is not pinned" in sediment("unpin", pinned.snapshot.build_id).err
    sediment("gc", "--apply", "--margin-hours", 0)
    assert [build["build_id"] for build in sediment("builds", "--json").json] == [newest.snapshot.build_id]


def test_a_pin_keeps_an_earlier_version_of_a_live_generation(lake, work, sediment):
    builds = []
    for _ in range(3):
        work()
        builds.append(lake.publish())
    sediment("pin", builds[0].snapshot.build_id)
    tables = published(lake.store, builds[0])
    assert sediment("gc", "--apply", "--json").json["builds"] == []  # a reader may be in the middle of it
    age(lake)
    assert sediment("gc", "--apply", "--json").json["builds"] == [builds[1].snapshot.build_id]
    assert published(lake.store, builds[0]) == tables


def test_compaction_forces_no_rebuild(lake, work):
    for _ in range(2):
        work()
        snapshot = lake.build().snapshot
    assert "facts/pushes" in collect(lake.store, timedelta(0), apply=True).compacted
    assert lake.build().snapshot == snapshot


def test_leftovers_go_once_they_are_older_than_the_margin(lake, work):
    work()
    lake.ingest()
    objects = lake.store.objects
    leftovers = [
        f"facts/pushes/part-whole-{'a' * 32}.parquet",
        f"facts/pushes/.{'a' * 16}.tmp",
        f"facts/pushes/_delta_log/{9:020}.json#1",
        f"staging/{'a' * 12}/frames/{'a' * 32}.parquet",
        f"runs/{uuid.uuid4()}.json",
    ]
    others = ["bundles/a/manifest.json", "mirror-archive/a.tmp", "generations/notes/a.parquet", "runs/1/loss.json"]
    others += ["facts/pushes/mine.parquet", "facts/issue #1.md", "policies/a.tmp", "staging/site/index.html"]
    others += [f"staging/{'a' * 12}/notes.txt", f"generations/q0-{'a' * 12}/kto/sample.parquet"]
    lake.store.table("quarantine_records").append(lambda log: log.collect().clear(1))  # so that q0 is superseded
    for key in leftovers + others:
        objects.put(key, b"{}")
    assert not any(collect(lake.store, timedelta(hours=1), apply=True).files.values())
    age(lake)
    dropped = collect(lake.store, timedelta(hours=1), apply=True).files
    assert {entry.key for entries in dropped.values() for entry in entries} == set(leftovers)
    assert [key for key in leftovers + others if (objects.path / key).exists()] == others


def test_a_delta_table_of_the_users_is_neither_compacted_nor_vacuumed(lake):
    for folder in ("facts/mine", "current/mine"):
        for mode in ("append", "overwrite", "append"):
            pl.DataFrame({"a": [1]}).write_delta(lake.store.objects.uri(folder), mode=mode)
    age(lake)
    garbage = collect(lake.store, timedelta(0), apply=True)
    assert not garbage.compacted and not any(garbage.files.values())


def test_all_that_other_code_staged_can_go(lake, work, monkeypatch):
    work()
    lake.publish()
    collect(lake.store, timedelta(hours=1), apply=True)  # compaction has names of its own
    monkeypatch.setattr("sediment_assets.engine.publishing.gc.staging_folder", lambda: "staging/" + "0" * 12)
    age(lake)
    collect(lake.store, timedelta(hours=1), apply=True)
    assert lake.store.objects.entries("staging", drafts=True) == []


def test_gc_without_a_margin_cannot_take_the_file_of_an_ingest_that_is_under_way(lake, work, monkeypatch):
    calls, table = [work()], type(lake.store.table("pushes"))
    write, pending = table.write, {"facts/inference_calls"}

    def write_then_collect(self, *given):
        files = write(self, *given)
        if self.path in pending:
            pending.clear()
            assert collect(lake.store, timedelta(0), apply=True).files["replaced files"]
        return files

    monkeypatch.setattr(table, "write", write_then_collect)
    lake.ingest()
    assert [call["inference_call_id"] for call in lake.shown("inference_calls")] == calls


def test_a_quarantine_cannot_fix_the_organisation_of_an_empty_lakehouse(lake, sediment):
    assert "holds no facts yet" in sediment("quarantine", "pushes", "p", "--reason", "wrong").err
    assert lake.store.org_id is None
