"""The main job, through Dagster."""

import json
import subprocess
import sys

import polars as pl

from sediment_assets.engine.catalog import TABLES, TRAINING


def test_the_demo_fills_every_table_for_any_delta_client(sediment, tmp_path):
    assert sediment("demo").code == 0
    built = sediment("build", "--json").json
    assert list(built["tables"]) == list(TABLES)
    assert built["holdout_cut"] == pl.read_delta(built["tables"]["session_splits"]["uri"])["cut"][0].isoformat()
    for name, table in built["tables"].items():
        assert 0 < table["rows"] == pl.read_delta(table["uri"], version=table["version"]).height, name
    for name in TRAINING:
        assert pl.read_delta(str(tmp_path / "lakehouse/current" / name)).equals(
            pl.read_delta(built["tables"][name]["uri"])
        )
    stored = pl.read_delta(built["tables"]["sft_curated"]["uri"]).to_dicts()
    whole = [row | {side: list(map(json.loads, row[side])) for side in ("prompt", "completion")} for row in stored]
    for row in whole:  # columns of the table that are no part of the JSON shape
        del row["metadata"]["prompt_exact"], row["metadata"]["flags"], row["metadata"]["retention_basis"]
        for name in row.keys() - {"prompt", "completion", "tools", "metadata"}:
            del row[name]
    shown = list(map(json.loads, sediment("show", "sft_curated", "--json").out.splitlines()))
    assert sorted(whole, key=lambda row: row["metadata"]["completion_id"]) == shown
    assert sediment("demo").code == 0
    assert sediment("build", "--json").json == built


def test_the_demo_stays_out_of_a_lakehouse_with_real_facts(org, lake, sediment):
    org.repository("api")
    lake.ingest()
    assert "holds other facts" in sediment("demo").err


def test_an_empty_lakehouse_builds_empty_tables(sediment):
    assert {table["rows"] for table in sediment("build", "--json").json["tables"].values()} == {0}
    assert sediment("export", "sft", "--out", "out", "--json").json == {"rows": 0, "files": {}, "skipped": {}}


def test_reading_facts_does_not_load_dagster(lake):
    script = "import sys\nfrom sediment_assets.cli import app\napp(['facts'], standalone_mode=False)\n"
    subprocess.run([sys.executable, "-c", script + "assert 'dagster' not in sys.modules"], check=True)
