"""Restored and damaged files."""

import os
import shutil

import polars as pl
import pytest

from sediment_assets.defs.instance import open_instance
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.plans import plan
from sediment_assets.engine.publishing.builds import current_build
from sediment_assets.ingest.landing import ingest_landing, unread_files


def cut(file):
    file.chmod(0o644)
    file.write_bytes(file.read_bytes()[:30])


def changed(file):
    file.chmod(0o644)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)


def harm(lake, how, *patterns):
    for pattern in patterns:
        files = [file for file in lake.store.objects.path.glob(pattern) if file.is_file()]
        assert files
        for file in files:
            how(file)


def current(lake):
    return sorted(pl.read_delta(lake.store.objects.uri("current/sft_shipped"))["metadata"].struct["session_id"])


@pytest.fixture
def shop(office):
    office.work(shop := office.new("shop"), "alpha")
    office.take(shop, "alpha")
    return shop


def test_restored_facts_that_reach_the_same_versions_give_their_own_rows(office, lake, shop, tmp_path):
    office.work(shop, "beta"), office.work(shop, "gamma")
    shutil.copytree(facts := lake.store.objects.path / "facts", tmp_path / "backup")

    def restore():
        shutil.rmtree(facts)
        shutil.copytree(tmp_path / "backup", facts)

    office.take(shop, "beta")
    lost = lake.publish().snapshot
    restore()
    office.take(shop, "gamma")
    later = lake.publish().snapshot
    assert (later.fact_versions, current(lake)) == (lost.fact_versions, ["alpha", "gamma"])
    assert later.build_id != lost.build_id and lake.store.facts_of(lost) is None
    restore()
    assert lake.publish().snapshot.build_id == current_build(lake.store).build_id
    assert current(lake) == ["alpha"]


def test_a_landed_file_is_read_again_once_its_facts_are_gone(lake, org, monkeypatch):
    org.repository("shop").push()
    for file in (folder := org.write()).iterdir():
        os.utime(file, (0, 0))
    monkeypatch.setenv("SEDIMENT_LANDING", str(folder))
    ingest_landing(store := Store())
    assert not unread_files(store)
    shutil.rmtree(store.objects.path / "facts")
    assert unread_files(store)


@pytest.mark.parametrize(
    ("how", "patterns"),
    [(cut, ["staging/**/*", "mirrors.json"]), (changed, ["staging/*/frames/*", "staging/*/memos/*/*.parquet"])],
)
def test_damaged_staging_is_computed_again(office, lake, shop, how, patterns):
    before = office.shipped()
    harm(lake, how, *patterns)
    assert plan(lake.build())
    assert office.shipped() == before != []


def test_damaged_tables_are_written_again(lake, shop, sediment):
    generation = lake.publish().snapshot.generation
    for how, patterns in (
        (changed, ["generations/*/sft_shipped/*.parquet"]),
        (os.unlink, ["current/sft_shipped/*.parquet"]),
        (cut, ["*/sft_shipped/_delta_log/*", "generations/*/sft_shipped/_delta_log/*", "*/*/_builds/*", "snapshots/*"]),
    ):
        harm(lake, how, *patterns)
        lake.publish()
        assert current(lake) == ["alpha"]
        assert pl.read_delta(lake.store.objects.uri(f"generations/{generation}/sft_shipped")).height == 1
    harm(lake, os.unlink, "current/sft_shipped/*.parquet")
    assert (sediment("build").code, current(lake)) == (0, ["alpha"])


MIRROR_HARMS = [
    (changed, "objects/pack/*.pack"),
    (os.unlink, "objects/pack/*"),
    (cut, "refs/**/*"),
    (os.unlink, "HEAD"),
]


@pytest.mark.parametrize(("how", "pattern"), MIRROR_HARMS)
def test_a_damaged_mirror_is_made_again_with_the_commits_that_it_kept(office, lake, shop, caplog, how, pattern):
    shop.git("commit", "--amend", "--message", "Reworded")
    before = lake.build().snapshot.mirrors
    harm(lake, how, f"mirrors/*.git/{pattern}")
    if "pack" in pattern:  # only the clone has the objects now, and no ref of it leads to the first commit
        before = {
            key: state.model_copy(update={"refs": {"refs/heads/main": shop.head}}) for key, state in before.items()
        }
    assert lake.build().snapshot.mirrors == before
    assert "was damaged" in caplog.text
    assert office.shipped() == [("alpha", "local/shop")]


@pytest.mark.parametrize(
    ("how", "pattern"), [(cut, "*.parquet"), (os.unlink, "*.parquet"), (cut, "_delta_log/*1.json")]
)
def test_a_damaged_fact_file_gets_one_line_that_names_it(lake, shop, sediment, how, pattern):
    how(file := next((lake.store.objects.path / "facts/inference_calls").glob(pattern)))
    for command in (["build"], ["show", "inference_calls"]):
        ran = sediment(*command)
        assert (ran.code, ran.err) == (1, f"error: {file} is damaged or missing; restore it from a backup\n")


def test_dagsters_damaged_databases_are_made_again(lake, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    open_instance(lake.store).dispose()
    harm(lake, cut, "state/**/*.db")
    with open_instance(lake.store) as instance:
        assert instance.get_runs() == [] and instance.get_dynamic_partitions("generation")
