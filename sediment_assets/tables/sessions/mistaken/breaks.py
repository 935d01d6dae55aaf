"""Edits that broke a passing check, and that its repair changed."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, derived, sift
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.sessions.check_runs import result_of_run

SKIPS = {"blame_unclear": "A repair changed an edit's lines, but nothing else ties the edit to the failure."}
_OF_EVERYTHING = r"^([\w :]+)(?: \./\.\.\.)?$"
"""A check that names no file and has no option."""
_PLACE = ["session_id", "folder"]


class Break(Shape):
    session_id: str
    position: int
    path: str
    failed_at: int = about("The position of the failing run that the repair starts from.")


def _regressions(repairs: pl.DataFrame, check_runs: pl.DataFrame) -> pl.DataFrame:
    """The repairs of a check that had passed, alone or in a wider one: when it was last `green`, and first `red`."""
    mended = repairs.filter(pl.col("flags").list.len() == 0).rename({"position": "failed_at"}).with_row_index()
    runs = check_runs.select(*_PLACE, "verdict", "tool", "results", earlier="check", at="position")
    wider = pl.col("check").str.starts_with(pl.col("earlier").str.extract(_OF_EVERYTHING) + " ")
    same, at = pl.col("check") == pl.col("earlier"), pl.col("at")
    runs = mended.join(runs, on=_PLACE).filter(same | wider, at <= pl.col("failed_at"))
    runs = runs.with_columns(green=at.filter(verdict="passed").max().over("index"))
    reds = runs.filter(same, at > pl.col("green"), verdict="failed").with_columns(red=at.min().over("index"))
    return reds.filter(at == pl.col("failed_at"))


@step(Break, scope="session", skips=SKIPS)
def breaks(repairs: pl.DataFrame, check_runs: pl.DataFrame, rewrites: pl.DataFrame, messages: Messages) -> Derived:
    """Each edit of a file between a check's pass and its failure, whose lines the repair then changed."""
    rows = _regressions(repairs, check_runs).join(rewrites, on=["session_id", "thread"])
    rows = rows.filter(
        pl.col("position").is_between("green", "red", closed="none"),
        pl.col("rewritten_at").is_between("failed_at", "passed_at", closed="none"),
    )
    texts = messages.texts(rows["results"].explode().struct["result_in"])
    named = [
        row["path"].replace("\\", "/").rpartition("/")[2] in result_of_run(row, texts, {}).output
        for row in rows.iter_rows(named=True)
    ]
    rows = rows.with_columns(named=pl.Series(named, dtype=pl.Boolean), detail="failed_tool_call_id")
    rows, unclear = sift(rows, "edit", blame_unclear=~pl.col("named") & (pl.col("edit_tool_call_ids").list.len() > 1))
    return derived(rows.select(*Break.model_fields).unique().sort(pl.all()), unclear)
