import logging
import sys
from pathlib import Path

import polars as pl
import pytest

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.lakehouse.policies import find_policy, read_policy
from sediment_assets.engine.plans import plan
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.explain.diff.rows import compare, explained, outlines
from sediment_assets.ingest.quarantine import record_action

# Nothing is alike enough, and half the sessions are held out.
STRICT = """schema_version = 1
split.eval_fraction = 0.5
attribution.git_notes.min_similarity = 1
attribution.jaccard.min_similarity = 1
"""


@pytest.fixture
def strict(tmp_path):
    (file := tmp_path / "strict.toml").write_text(STRICT)
    return str(file)


def test_a_plan_is_what_the_build_then_does(lake, work, strict, caplog):
    work()
    caplog.set_level(logging.INFO, "sediment")
    for policy, actions in ((None, {"recompute"}), (strict, {"reuse", "recompute", "depends"}), (strict, {"reuse"})):
        snapshot = lake.build(policy).snapshot
        files = lake.store.objects.keys("")
        planned = plan(Build(lake.store, snapshot))
        assert lake.store.objects.keys("") == files
        assert {step.action for step in planned.values()} == actions
        caplog.clear()
        Build(lake.store, snapshot).content("skips")
        computed = {record.args[0] for record in caplog.records if record.msg == "computing %s"}
        for name in STEPS:
            assert planned[name].action in ("depends", "recompute" if name in computed else "reuse"), name
        if "depends" in actions:
            assert planned["holdout_cut"] == ("recompute", ["split_policy"])
            assert planned["segments"] == ("depends", ["rollouts"])
            assert planned["commits"].action == "reuse"


def test_a_policy_is_weighed_made_active_and_taken_back(upstream, lake, work, strict, sediment, current, monkeypatch):
    Path(strict).write_text(f'extends = "sediment-0.6.1"\n{STRICT}')  # whose rules go by likeness alone
    call = work()
    first = lake.publish().snapshot
    assert sediment("plan", "--json").json["up_to_date"]
    assert "changed: split_policy" in sediment("plan", "--policy", strict).out
    second = lake.publish(strict).snapshot
    assert current() == [call]
    monkeypatch.setitem(sys.modules, "sediment_assets.defs.instance", None)  # nothing below may start Dagster

    found = sediment("diff", first.generation, strict, "--json").json
    assert found["to"] == {"generation": second.generation, "build_id": second.build_id}
    lost = found["tables"]["sft_curated"]["lost"]
    [example] = lost.pop("examples")
    assert lost == {"rows": 1, "reasons": {"attributions: no_match": 1}}
    assert (example["key"]["metadata.completion_id"], example["reason"]) == (call, "attributions: no_match")
    assert {"stage": "attributions", "reason": "no_match", "from": 0, "to": 1} in found["skips"]
    assert "sft_curated, 1 gained (attributions: no_match 1)" in sediment("diff", second.build_id, "sediment-0.6.1").out

    back = sediment("policy", "use", strict).out.split()[-1]
    assert current() == []
    assert [row["digest"] for row in sediment("policy", "list", "--json").json if row["active"]] == [
        second.policy.digest
    ]
    assert read_policy(sediment("policy", "show").out.encode(), "shown") == second.policy
    assert sediment("policy", "use", back).code == 0
    assert current() == [call]
    assert take_snapshot(lake.store, find_policy(lake.store, None), refresh=False) == first


def test_a_diff_ignores_provenance_and_blames_a_quarantine(lake, work, sediment):
    hidden, _ = work(), work()
    first = lake.publish("thorough").snapshot
    record_action(lake.store, "quarantine", "inference_calls", [hidden], "a secret")
    second = lake.publish("thorough").snapshot
    tables = sediment("diff", first.build_id, second.build_id, "--json").json["tables"]
    assert tables.pop("offered_tools")["changed"]["rows"] == 1  # its row lists the calls
    for name, kinds in tables.items():
        assert (kinds["gained"]["rows"], kinds["changed"]["rows"]) == (0, 0), name
    for name in ("attributions", "rollouts", "sft_curated", "rlvr_rollouts"):
        assert tables[name]["lost"]["reasons"] == {"call quarantined": 1}
    assert "no build or generation" in sediment("diff", "q9-000000000000", "sediment-0.6.1").err


def row(session, score, revision=0, text="a"):
    parts = [{"text": text, "provenance": {"revision": revision}}]
    return {"meta": {"session_id": session, "score": score, "provenance": {"revision": revision}}, "parts": parts}


CASES = {
    "provenance is no change": ([row("s", 1)], [row("s", 1, revision=2)], (0, 0, 0)),
    "another key is another row": ([row("s", 1)], [row("t", 1)], (1, 1, 0)),
    "a value changes": ([row("s", 1)], [row("s", 2)], (0, 0, 1)),
    "text in a list changes": ([row("s", 1)], [row("s", 1, text="b")], (0, 0, 1)),
    "equal rows of one key pair off first": ([row("s", 1), row("s", 2)], [row("s", 2)], (0, 1, 0)),
    "a repeat counts": ([row("s", 1)], [row("s", 1)] * 2, (1, 0, 0)),
    "a table without files": ([], [row("s", 1)], (1, 0, 0)),
    "neither has files": ([], [], (0, 0, 0)),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
def test_rows_gained_lost_and_changed(old, new, expected):
    changes = compare(*outlines(pl.LazyFrame(old), pl.LazyFrame(new)))
    assert (changes.gained.height, changes.lost.height, changes.after.height) == expected


def test_the_closest_skip_explains_a_row_by_either_call_of_a_pair():
    rows = pl.DataFrame(
        {
            "chosen_completion_id": ["a", "c", "e"],
            "rejected_completion_id": ["b", "d", "f"],
            "session_id": ["s", "s", "t"],
        }
    )
    causes = pl.DataFrame(
        {"session_id": ["s", "s", "u"], "inference_call_id": [None, "b", "e"], "cause": ["wide", "close", "other"]}
    )
    assert explained(rows, causes)["cause"].to_list() == ["close", "wide", None]
