"""No facts and no valid bundle give these inputs. The pure functions decline them all the same."""

import polars as pl

from sediment_assets.demo.organisation import said
from sediment_assets.engine.catalog import STEPS
from sediment_assets.frames import tally
from tests.conftest import inputs_of


def test_inconsistent_inputs_are_declined_with_a_reason(org, lake):
    api = org.repository("api")
    org.decide(org.call("s", [said("user", "go")], said("assistant", "alpha beta")))
    api.commit({"a.py": "alpha beta", "b.py": "alpha"})
    api.push("s")
    build = lake.build()

    def run(name, **given):
        return STEPS[name](**inputs_of(build, STEPS[name]) | given)

    def outcome(name, **given):
        rows, skips = run(name, **given)
        return rows.height, tally(skips)

    def with_copy(**changes):
        completions = build.rows("attributed_completions")
        copy = completions.filter(file_path="b.py").with_columns(**changes)
        return run("labels", attributed_completions=pl.concat([completions, copy])).rows

    assert outcome("sft_curated", labels=with_copy()) == (1, {"duplicate_completion": 2})
    for changes in (
        {"split": pl.col("split").replace({"train": "eval", "eval": "train"})},
        {"decisions": pl.col("decisions").list.head(0)},
    ):
        for name in ("sft_curated", "diff_sft_curated", "dpo_human"):
            assert outcome(name, labels=with_copy(**changes)) == (0, {"conflicting_evidence": 1})

    unstored = run("conversations", inference_calls=build.rows("inference_calls").clear()).rows
    for name, count in {"sft_curated": 2, "diff_sft_curated": 1, "dpo_human": 2}.items():
        assert outcome(name, conversations=unstored) == (0, {"inference_call_not_found": count})
    labels = build.rows("labels")
    assert outcome("sft_curated", labels=labels.with_columns(confidence=pl.lit(None, pl.Float64))) == (
        0,
        {"no_reward_signal": 2},
    )
    differences = {
        "repo_mismatch": {"repo": pl.Series(["acme/api", "acme/other"])},
        "split_mismatch": {"split": pl.Series(["train", "eval"])},
        "eligibility_source_mismatch": {"branch": pl.Series(["explicit_accept", "implicit_accept"]), "retained": True},
    }
    for reason, columns in differences.items():
        assert outcome("diff_sft_curated", labels=labels.with_columns(**columns)) == (0, {reason: 1})
