import os
import shutil
import subprocess
import sys

import polars as pl
import pytest
from deltalake import DeltaTable

from sediment_assets import load
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.errors import InputError
from sediment_assets.export.profiles.preparation import CHATS
from sediment_assets.ingest.quarantine import record_action


@pytest.mark.parametrize("table", TRAINING)
def test_a_table_is_what_a_plain_client_reads_and_its_splits_add_up(demo, table):
    rows, plain = load(table), DeltaTable(demo.store.objects.uri(f"current/{table}"))
    frame = rows.frame()
    assert (rows.build_id, frame.height) == (demo.snapshot.build_id, demo.rows(table).height)
    assert sorted(map(repr, frame.rows())) == sorted(map(repr, pl.read_delta(plain).rows()))
    assert sum(load(table, split=split).frame().height for split in ("train", "eval")) == frame.height
    assert "arrow.json" not in plain.schema().to_json()
    assert all(frame.schema[name] == pl.List(pl.String) for name in (*CHATS, "tools") if name in frame)


@pytest.mark.parametrize(("world_size", "split"), [(1, None), (3, "train"), (50, None), (2, "eval")])
def test_ranks_share_the_rows_evenly(demo, world_size, split):
    rows = load("kto", split=split)
    shares = [list(rows.batches(rank=rank, world_size=world_size, batch_size=2)) for rank in range(world_size)]
    whole = rows.frame().filter(split=split or "train").to_dicts()
    assert [row for share in shares for batch in share for row in batch.to_pylist()] == whole
    sizes = [sum(map(len, share)) for share in shares]
    assert max(sizes) - min(sizes) <= 1
    assert all(len(batch) <= 2 for share in shares for batch in share)


def test_loading_needs_neither_dagster_nor_git_and_writes_nothing(demo):
    code = "import sys, sediment_assets as s; assert s.load('kto').frame().height; assert 'dagster' not in sys.modules"
    before = demo.store.objects.entries("")
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PATH": ""})
    assert demo.store.objects.entries("") == before


def test_a_build_that_read_a_quarantined_fact_is_refused(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", str(shutil.copytree(demo.store.objects.root, tmp_path / "copy")))
    first, store = load("kto"), Store()
    record_action(store, "quarantine", "inference_calls", ["one it never read"], "a leak", ahead=True)
    assert load("kto").build_id == first.build_id
    record_action(store, "quarantine", "inference_calls", ["awkward"], "a leak")
    with pytest.raises(InputError, match="inference_calls awkward, which has since been quarantined"):
        load("kto")
    finish(Build(store, take_snapshot(store, active_policy(store), refresh=False)))
    assert load("kto").frame().height == first.frame().height - 1
    with pytest.raises(InputError, match="quarantined"):
        load("kto", build=first.build_id)
    assert load("kto", build=first.build_id, allow_quarantined=True).frame().equals(first.frame())


MISTAKES = {
    "it has": {"table": "sft"},
    "no build abc": {"build": "abc"},
    "train, eval or all": {"split": "test"},
    "has no split": {"table": "skips", "split": "train"},
    "is not a lakehouse": {"lakehouse": "nowhere"},
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_is_named(demo, tmp_path, said):
    with pytest.raises(InputError, match=said):
        load(**{"table": "kto"} | MISTAKES[said])
    assert not (tmp_path / "nowhere").exists()
