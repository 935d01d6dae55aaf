"""A build that loses most of a table does not replace `current/` until the user accepts it."""

import pytest

from sediment_assets import load
from sediment_assets.engine.publishing import current as current_module
from sediment_assets.engine.publishing.current import HeldBack
from sediment_assets.ingest.quarantine import record_action
from tests.engine.upkeep.following import assert_changes_give_current


@pytest.fixture
def calls(lake, work, monkeypatch):
    monkeypatch.setattr(current_module, "LEAST_FALL", 3)
    made = [work() for _ in range(3)]
    lake.publish()
    return made


def test_a_sudden_loss_is_held_back_explained_and_then_accepted(lake, org, calls, current, sediment):
    org.facts["ci_outcomes"] += [
        run
        | {"outcome_id": f"late-{number}", "run_id": f"late-{number}", "result": "failed", "workflow_path": "late.yml"}
        for number, run in enumerate(org.facts["ci_outcomes"])
    ]
    lake.ingest()
    ran = sediment("build")
    assert ran.code == 1
    assert "sft_curated fell from 3 rows to 0" in ran.err and "sft_curated: resolved_ci_failure +3" in ran.err
    with pytest.raises(HeldBack):
        lake.publish()
    assert sediment("export", "sft", "--out", "rows").code == 1
    assert "--accept-loss" in sediment("show", "sft_curated").err
    assert sediment("gc", "--apply", "--margin-hours", 0).code == 0
    assert (current(), load("sft_curated").frame().height) == (calls, 3)
    assert_changes_give_current(lake.store)

    assert sediment("build", "--accept-loss").code == 0
    assert (current(), load("sft_curated").frame().height) == ([], 0)
    assert_changes_give_current(lake.store)
    assert sediment("build").code == 0


def test_a_quarantine_explains_a_loss(lake, calls, current):
    record_action(lake.store, "quarantine", "inference_calls", calls, "a test")
    lake.publish()
    assert current() == []
