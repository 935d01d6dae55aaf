import polars as pl
import pytest

from sediment_assets.engine.catalog import TRAINING
from sediment_assets.explain.diff.rows import compare, outlines
from sediment_assets.shapes.measures import measured
from sediment_assets.shapes.plain import PLAIN_COLUMNS


@pytest.mark.parametrize("name", TRAINING)
def test_every_training_table_has_them(name, varied):
    rows = varied.published(name)
    assert {*PLAIN_COLUMNS} <= {*rows.columns}
    assert rows["row_id"].is_unique().all() and (rows["chars"] > 0).all()
    assert rows.select("row_id", "content_hash", "split").null_count().row(0) == (0, 0, 0)
    assert rows.drop_nulls("session_id")["observed_at"].null_count() == 0
    assert measured(rows.to_arrow())["content_hash"].to_pylist() == rows["content_hash"].to_list()


def test_a_call_has_one_id_under_every_policy(varied_builds):
    ours, theirs = (build.rows("sft_curated").select("inference_call_id", "row_id") for build in varied_builds.values())
    both = ours.join(theirs, on="inference_call_id")
    assert both.height and (both["row_id"] == both["row_id_right"]).all()


def test_they_say_what_the_facts_say(varied_builds):
    build = varied_builds["thorough"]
    rewards = dict(build.rows("session_rewards").select("session_id", "reward").rows())
    rows = build.published("sft_shipped")
    for row in rows.to_dicts():
        told = row["metadata"] | {"model": row["metadata"]["source_model"], "reward": rewards.get(row["session_id"])}
        assert all(
            row[name] == told[name] for name in ("session_id", "repo", "model", "observed_at", "split", "reward")
        )
        assert row["chars"] == sum(map(len, row["prompt"] + row["completion"] + row["tools"]))
    assert rows["reward"].count() and rows["agent"].count()


def test_a_changed_reward_is_one_changed_row(varied_builds):
    old = varied_builds["thorough"].published("outcome_rollouts")
    first = pl.int_range(pl.len()) == 0
    new = old.with_columns(
        reward=pl.when(first).then(-9.0).otherwise("reward"),
        ci_commit_sha=pl.when(first).then(pl.lit("f" * 40)).otherwise("ci_commit_sha"),
    )
    changes = compare(*outlines(old.lazy(), pl.LazyFrame(measured(new.to_arrow()))))
    assert (changes.gained.height, changes.lost.height, changes.after["reward"].to_list()) == (0, 0, ["-9.0"])


def test_a_build_without_them_differs_in_no_row(varied_builds):
    new = varied_builds["thorough"].published("sft_shipped").lazy()
    changes = compare(*outlines(new.drop(PLAIN_COLUMNS), new))
    assert (changes.gained.height, changes.lost.height, changes.after.height) == (0, 0, 0)
