"""Each check passes on sound tables, and fails on a step that is broken on purpose."""

from dataclasses import replace
from functools import wraps

import polars as pl
import pytest

from sediment_assets.engine.build import Build, Given
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.publishing import current
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.facts.catalog import FACTS
from sediment_assets.ingest.quarantine import record_action
from tests.conftest import LAST_CHECK, run_checks


def failed(build):
    return {name: faults for name, faults in run_checks(build).items() if faults}


def test_each_check_sees_its_own_fault(story, lake, monkeypatch):
    build = lake.publish("thorough")
    assert failed(build) == {}

    def with_broken(table, change):
        rows = {name: build.rows(name) for name in [*FACTS, *STEPS] if name not in LAST_CHECK}
        broken = Build(lake.store, build.snapshot, Given(rows | {table: change(rows[table])}, build.messages))
        return failed(broken)

    [hidden] = build.facts.quarantined["fact_id"]
    assert with_broken("dpo_human", lambda rows: rows.with_columns(rejected_completion_id=pl.lit(hidden))) == {
        "no_quarantined_fact": [f"dpo_human holds the quarantined fact {hidden} of inference_calls"]
    }

    other_side = pl.col("split").replace({"train": "eval", "eval": "train"})
    session, split = build.rows("sft_curated").select("session_id", other_side).row(0)
    faults = with_broken("sft_curated", lambda rows: rows.head(1).with_columns(other_side))
    assert set(faults) == {"no_session_on_both_sides", "no_leak_into_eval"}
    assert faults["no_session_on_both_sides"] == [
        f"sft_curated has the session {session} on the wrong side, in {split}"
    ]

    invalid = {"label_confidence": 1.5, "source_model": pl.lit(None, pl.String)}
    assert with_broken("sft_verified", lambda rows: rows.with_columns(**invalid)) == {
        "rows_match_their_schemas": [
            "sft_verified breaks its schema in metadata.label_confidence: less_than_equal",
            "sft_verified breaks its schema in metadata.source_model: null",
        ]
    }

    applied_twice = {
        "diff_sft_curated": pl.col("patch").str.replace_all("@@ -0,0", "@@ -7,7"),
        "rlvr_tasks": pl.col("commit_sha").alias("base_commit"),
    }
    for table, change in applied_twice.items():
        faults = with_broken(table, lambda rows, change=change: rows.with_columns(change))
        assert list(faults) == ["sampled_patches_apply"]
        assert faults["sampled_patches_apply"][0].startswith(f"{table} has a patch that does not apply")

    monkeypatch.setattr(current, "LEAST_FALL", 2)
    assert with_broken("sft_curated", lambda rows: rows.head(1)) == {
        "no_sudden_fall_in_yield": [f"sft_curated fell from {build.rows('sft_curated').height} rows to 1"]
    }


@pytest.fixture
def leaking(story, lake, monkeypatch):
    """A step that has kept the rows of a call from before its quarantine. Gives the build from then."""
    before = lake.publish()
    rows, step = before.rows("sft_curated"), STEPS["sft_curated"]
    stale = wraps(step.function)(lambda *inputs: step.function(*inputs)._replace(rows=rows))
    monkeypatch.setitem(STEPS, "sft_curated", replace(step, function=stale))
    record_action(lake.store, "quarantine", "inference_calls", rows["inference_call_id"][:1], "a test")
    return before.snapshot.build_id


def test_a_build_that_would_publish_a_quarantined_fact_fails(leaking, lake, sediment, launch):
    ran = sediment("build")
    assert ran.code == 1
    assert "error: the build was not published, since sft_curated holds the quarantined fact" in ran.err

    generation = lake.build().snapshot.generation
    assert not launch("build", generation, ["builds"]).success
    result = launch("build", generation)
    [failed] = [verdict for verdict in result.get_asset_check_evaluations() if not verdict.passed]
    assert (failed.asset_key.path, failed.metadata["no_quarantined_fact"].value) == (["sft_curated"], 1)
    assert latest_build(lake.store).build_id == leaking
    assert generation_table(lake.store, generation, "sft_curated").files() == []
