"""Chosen rows, the record of an export, and its repeat."""

import hashlib
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import yaml

from sediment_assets import load
from sediment_assets.demo.story import plant
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import find_build
from sediment_assets.engine.publishing.exports import save_order
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.export import earlier
from sediment_assets.policy.policy import Policy
from sediment_resources.objects import Folder
from sediment_resources.settings import Settings
from tests.engine.upkeep.conftest import work  # noqa: F401

SHIPPED = ["export", "sft", "--recipe", "sft_shipped"]


@pytest.fixture(scope="module")
def demo_build(tmp_path_factory):
    store = Store(Settings(lakehouse=str(tmp_path_factory.mktemp("demo")), org_id="demo", mirror_path=None))
    plant(store)
    finish(build := Build(store, take_snapshot(store, Policy.shipped(), refresh=True)))
    return build


@pytest.fixture
def demo(demo_build, monkeypatch):
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", demo_build.store.objects.root)
    return demo_build


def files(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def card(path):
    return yaml.safe_load(Path(path).read_text().split("---\n")[1])


def test_show_load_and_export_choose_the_same_rows(demo, sediment):
    whole = load("sft_shipped").frame()
    wanted = whole.filter(pl.col("chars") > whole["chars"].median())
    where, calls = f"chars > {whole['chars'].median()}", sorted(wanted["metadata"].struct["completion_id"])
    assert 0 < wanted.height < whole.height
    assert load("sft_shipped", where=where).frame().equals(wanted)
    chosen = load("sft_shipped", where=where, split="all")
    shares = [batch for rank in range(2) for batch in chosen.batches(rank=rank, world_size=2)]
    assert pl.concat(map(pl.DataFrame, shares)).equals(wanted)
    shown = sediment("show", "sft_shipped", "--where", where, "--json").out.splitlines()
    assert sorted(json.loads(line)["metadata"]["completion_id"] for line in shown) == calls
    assert sediment(*SHIPPED, "--where", where, "--out", "out").code == 0
    assert sorted(line for file in Path("out").glob("*.jsonl") for line in file.read_text().splitlines()) == sorted(
        shown
    )
    assert card("out/card-sft.md")["where"] == where
    assert card("out/card-sft.md")["holdout_cut"] == load("session_splits").frame()["cut"][0].isoformat()


@pytest.mark.parametrize("table", ["inference_calls", "session_rewards"])
def test_show_chooses_from_any_table(table, demo, sediment):
    rows = sediment("show", table, "--json").out.splitlines()
    session = json.loads(rows[-1])["session_id"]
    shown = sediment("show", table, "--json", "--where", f"session_id = '{session}'").out.splitlines()
    assert shown == [row for row in rows if json.loads(row)["session_id"] == session] != rows


def test_a_cap_follows_the_condition_and_reaches_a_profile(demo, sediment):
    whole = load("kto").frame()
    sessions = sorted({*whole["session_id"]} - {"tax"})
    assert (
        sediment("export", "table", "kto", "--where", "session_id <> 'tax'", "--per-session", 1, "--out", "out").code
        == 0
    )
    assert sorted(pl.read_parquet("out/*.parquet", columns="session_id")["session_id"]) == sessions
    assert len(sessions) < (whole["session_id"] != "tax").sum() < whole.height
    assert card("out/card.md")["per_session"] == 1


def test_a_bad_condition_writes_nothing(demo, sediment):
    ran = sediment("export", "rlvr", "--target", "sediment", "--where", "nope = 1", "--out", "out")
    assert ran.code == 1 and "rlvr_tasks" in ran.err and "row_id" in ran.err and not Path("out").exists()


@pytest.mark.parametrize("name", TRAINING)
def test_the_files_of_a_build_give_the_lines_that_its_code_gave(name, demo):
    save_order(demo.store, demo.snapshot.build_id, name, demo.rows(name))
    stored = earlier.Published(demo.store, demo.snapshot, *find_build(demo.store, demo.snapshot.build_id))
    then, now = (list(build.renderer(name).lines(build.rows(name))) for build in (demo, stored))
    assert now == then and stored.skips(name).height == demo.skips(name).height


def test_a_reader_exports_and_is_told_that_it_is_not_on_record(demo, sediment, monkeypatch):
    before = demo.store.objects.entries("", drafts=True)
    monkeypatch.setattr(Folder, "may_write", lambda _: False)  # root may write anywhere
    ran = sediment(*SHIPPED, "--out", "out", "--json")
    assert ran.json["rows"] == demo.rows("sft_shipped").height and "was not recorded" in ran.err
    assert demo.store.objects.entries("", drafts=True) == before


def test_an_export_is_repeated_and_traced_whatever_happens_later(lake, work, sediment, monkeypatch):  # noqa: F811
    calls = [work(), work(), work()]
    first = lake.publish().snapshot.build_id
    assert sediment("pin").code == 0
    commands = {
        "lines": ["export", "sft", "--where", f"metadata.completion_id <> '{calls[0]}'"],
        "parquet": ["export", "table", "sft_curated"],
    }
    for out, command in commands.items():
        assert sediment(*command, "--out", out).code == 0
    record = pl.read_delta(lake.store.objects.uri("exports")).sort("exported_at").row(0, named=True)
    assert (record["build_id"], record["destination"], record["rows"]) == (first, str(Path("lines").resolve()), 2)
    assert json.loads(record["options"]) == {"recipe": "sft_curated", "where": commands["lines"][-1]}
    hashes = {name: hashlib.sha256(text).hexdigest() for name, text in files("lines").items() if "card" not in name}
    assert {file["name"]: file["sha256"] for file in record["files"]} == hashes

    def repeat(out, *more):
        shutil.rmtree("again", ignore_errors=True)
        ran = sediment(*commands[out], "--build", first, "--out", "again", *more)
        assert ran.code == 0 and files("again") == files(out) and "differ" not in ran.err, ran.err

    def holding(call):
        found = sediment("holders", "inference_calls", call, "--json").json["exports"]
        return {Path(export["destination"]).name for export in found} - {"again"}

    later = work()
    assert record["destination"] in sediment("quarantine", "inference_calls", calls[1], "--reason", "a secret").out
    lake.publish("sediment-0.6.1")
    assert sediment("policy", "use", "sediment-0.6.1").code == 0
    assert sediment("gc", "--apply", "--margin-hours", 0).code == 0
    refused = sediment(*commands["lines"], "--build", first, "--out", "again")
    assert refused.code == 1 and calls[1] in refused.err and not Path("again").exists()
    for out in commands:
        repeat(out, "--allow-quarantined")
    monkeypatch.setattr(earlier, "code_version", lambda: "of an upgrade")
    repeat("lines", "--allow-quarantined")

    assert sediment("unpin", first).code == sediment("gc", "--apply", "--margin-hours", 0).code == 0
    assert "have been removed" in sediment(*commands["lines"], "--build", first, "--out", "again").err
    assert [holding(call) for call in (calls[0], calls[1], later)] == [{"parquet"}, {"lines", "parquet"}, set()]
    assert len(sediment("show", "exports", "--json").out.splitlines()) == 5
