"""The checks that these tables declare pass on sound rows, and fail on rows that are broken on purpose."""

import polars as pl
import pytest

from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.table import apply


def faults(build, name, rows):
    table = STEPS[name]
    return [fault for check in table.checks for fault in apply(check, build.provider(table), rows)]


@pytest.mark.parametrize("name", ["rollouts", "attributed_completions"])
def test_a_session_on_the_wrong_side(name, varied):
    rows = varied.rows(name)
    assert faults(varied, name, rows) == []
    moved = rows.filter(split="train").head(1).with_columns(split=pl.lit("eval"))
    session = moved["session_id"].item()
    assert faults(varied, name, rows.vstack(moved)) == [f"has the session {session} on the wrong side, in eval"]


@pytest.mark.parametrize("name", ["attributions", "edit_survivals"])
def test_a_repeated_key(name, varied_builds):
    rows = (build := varied_builds["thorough"]).rows(name)
    assert faults(build, name, rows) == []
    [fault] = faults(build, name, rows.vstack(rows.head(1).with_columns(session_id=pl.lit("another"))))
    assert fault.endswith(" ".join(rows.select("commit_sha", "file_path").row(0)))
