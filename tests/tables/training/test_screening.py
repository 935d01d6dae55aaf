"""Wrong rows are left out of every training table, each with a reason."""

from dataclasses import replace
from functools import wraps

import polars as pl
import polars.selectors as cs
import pytest

from sediment_assets import load
from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.catalog import STEPS, TRAINING
from sediment_assets.engine.checks import checks_of
from sediment_assets.engine.lakehouse.policies import SHIPPED
from sediment_assets.frames import Derived, tally
from sediment_assets.policy.policy import Policy
from sediment_assets.tables.training.texts import TEXTS

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def code(name):
    return f"def {name}(cart_{name}):\n    return sum(item_{name}.price for item_{name} in cart_{name})\n"


@pytest.fixture
def shop(org):
    return org.repository("shop", "7")


@pytest.fixture
def work(org, shop):
    def session(name, text, result="passed", path=None, before=""):
        call = org.call(name, [said("user", f"Write {name}")], wrote(org.new_id("tool"), path or f"{name}.py", text))
        org.decide(call)
        shop.commit({path or f"{name}.py": before + text})
        shop.push(name)
        shop.ci(result)

    return session


def sessions(build, table):
    return sorted(build.rows(table)["session_id"])


@pytest.mark.parametrize("secret", [TOKEN, "REDACTED"], ids=["ours", "Entire's"])
def test_an_answer_with_a_redaction_mark_is_no_target(lake, work, secret):
    work("plain", code("plain"))
    work("masked", code("masked") + f'client = connect("{secret}")\n')
    build = lake.build()
    for table in ("sft_curated", "sft_verified", "diff_sft_curated", "kto", "sft_trajectories", "swe_bench_tasks"):
        assert (sessions(build, table), tally(build.skips(table))["redacted_answer"]) == (["plain"], 1), table
    assert sessions(build, "rlvr_rollouts") == ["masked", "plain"]


def test_a_patch_whose_context_is_redacted_no_longer_applies(lake, shop, work):
    shop.commit({"keys.py": (before := f'KEY = "{TOKEN}"\n')})
    shop.push()
    work("near", code("near"), path="keys.py", before=before)
    build = lake.build()
    assert sessions(build, "sft_curated") == ["near"]
    for table in ("diff_sft_curated", "rlvr_tasks"):
        assert (sessions(build, table), tally(build.skips(table))) == ([], {"patch_does_not_apply": 1})


def test_a_row_of_sessions_from_both_sides_is_left_out(halved, lake, work):
    work("older", code("broken"), "failed")
    work("newer", code("mended"))
    build = lake.build()
    assert (build.rows("recovery").height, tally(build.skips("recovery"))) == (0, {"sessions_on_both_sides": 1})
    assert lake.build("sediment-0.6.1").rows("recovery").height == 1


def test_a_row_that_breaks_its_schema_is_left_out(lake, work, monkeypatch):
    for name in "abc":
        work(name, code(name))
    step, wrong = STEPS["sft_curated"], pl.when(session_id="b").then(1.5).otherwise("label_confidence")

    @wraps(step.function)
    def broken(*inputs):
        rows, skips = step.function(*inputs)
        return Derived(rows.with_columns(label_confidence=wrong), skips)

    monkeypatch.setitem(STEPS, "sft_curated", replace(step, function=broken))
    build = lake.build()
    assert sessions(build, "sft_curated") == ["a", "c"]
    assert build.skips("sft_curated").select("session_id", "reason", "detail").rows() == [
        ("b", "breaks_schema", "metadata.label_confidence: less_than_equal")
    ]
    blocking = {name: [c.name for c in checks_of(step) if c.blocks(Policy.shipped(name))] for name in SHIPPED}
    assert blocking == {
        "thorough": [
            "no_quarantined_fact",
            "rows_match_their_schemas",
            "no_session_on_both_sides",
        ],
        "sediment-0.6.1": ["no_quarantined_fact"],
    }


def test_every_table_that_holds_texts_has_them_screened(varied_builds):
    for name in TRAINING:
        holds = bool(cs.expand_selector(varied_builds["thorough"].rows(name), TEXTS))
        assert STEPS[name].scope == "org" or holds == (f"{name}_faults" in STEPS[name].inputs), name


def test_batches_hold_no_eval_row_unasked(halved, lake, work):
    for name in ("older", "newer"):
        work(name, code(name))
    lake.publish()

    def sides(**options):
        batches = load("sft_curated", **options).batches()
        return sorted(row["metadata"]["split"] for batch in batches for row in batch.to_pylist())

    assert (sides(), sides(split="eval"), sides(split="all")) == (["train"], ["eval"], ["eval", "train"])
    assert load("sft_curated").frame().height == 2
