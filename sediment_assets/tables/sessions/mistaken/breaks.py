"""Edits that broke a passing check, and that its repair changed."""

import re

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, derived, sift
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.sessions.check_runs import result_of_run

SKIPS = {"blame_unclear": "A repair changed an edit's lines, but nothing else ties the edit to the failure."}
_OF_EVERYTHING = r"^([\w :]+)(?: \./\.\.\.)?$"
"""A check that names no file and has no option."""
_PLACE = ["session_id", "folder"]
_LINE = r'(?::|\(|:\[|", line )\d'
"""What follows a file's name where a runner points to a line of it."""
_BETWEEN = pl.col("position").is_between("green", "red", closed="none")


class Break(Shape):
    session_id: str
    position: int
    path: str
    failed_at: int = about("The position of the failing run after which its lines were changed.")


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


def _name(row: Row) -> str:
    return str(row["path"]).replace("\\", "/").rpartition("/")[2]


def _outputs(runs: pl.DataFrame, messages: Messages) -> list[tuple[str, str]]:
    """The name of each row's file, and what its run printed."""
    texts = messages.texts(runs["results"].explode().struct["result_in"])
    return [(_name(row), result_of_run(row, texts, {}).output) for row in runs.iter_rows(named=True)]


def _points_to_file(runs: pl.DataFrame, messages: Messages) -> pl.Expr:
    found = (re.search(rf"(?<![\w.-]){re.escape(name)}{_LINE}", output) for name, output in _outputs(runs, messages))
    return pl.lit(pl.Series(map(bool, found), dtype=pl.Boolean))


def _pinpointed(check_runs: pl.DataFrame, rewrites: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Edits whose file a failure points to until their lines are changed, though no like check was failing before."""
    like, at, failed = ["session_id", "thread", "kind"], pl.col("failed_at"), pl.col("failed")
    runs = check_runs.filter(pl.col("verdict") != "unknown").rename({"position": "failed_at"})
    runs = runs.group_by(*like, at).agg(pl.first("tool", "results"), failed=(pl.col("verdict") == "failed").any())
    runs = runs.sort(at).with_columns(green=pl.when(~failed).then(at).forward_fill().over(like).fill_null(-1))
    runs = runs.with_columns(
        red=at.filter(failed).min().over(*like, "green"),
        then=pl.struct("tool", "results", still=failed).shift(-1).over(like),
    )
    nexts = runs.select("session_id", at).unique().sort(at).with_columns(next_at=at.shift(-1).over("session_id"))
    rows = runs.filter(failed).drop_nulls("then").join(nexts, on=["session_id", "failed_at"])
    rows = rows.join(rewrites, on=["session_id", "thread"])
    rows = rows.filter(pl.col("rewritten_at").is_between(at, "next_at", closed="none"))
    rows = rows.filter(pl.col("position").n_unique().over("session_id", at, "path") == 1, _BETWEEN)
    rows = rows.filter(_points_to_file(rows, messages)).drop("tool", "results").unnest("then")
    return rows.filter(~pl.col("still") | ~_points_to_file(rows, messages))


@step(Break, scope="session", skips=SKIPS)
def breaks(repairs: pl.DataFrame, check_runs: pl.DataFrame, rewrites: pl.DataFrame, messages: Messages) -> Derived:
    """Each edit of a file that made a check fail, and whose lines were then changed."""
    rows = _regressions(repairs, check_runs).join(rewrites, on=["session_id", "thread"])
    rows = rows.filter(_BETWEEN, pl.col("rewritten_at").is_between("failed_at", "passed_at", closed="none"))
    named = pl.Series([name in output for name, output in _outputs(rows, messages)], dtype=pl.Boolean)
    rows = rows.with_columns(named=named, detail="failed_tool_call_id")
    rows, unclear = sift(rows, "edit", blame_unclear=~pl.col("named") & (pl.col("edit_tool_call_ids").list.len() > 1))
    dodged = repairs.filter(pl.col("flags").list.len() > 0).select("session_id", failed_at="position")
    pinpointed = _pinpointed(check_runs, rewrites, messages).join(dodged, on=dodged.columns, how="anti")
    found = pl.concat(each.select(*Break.model_fields) for each in (rows, pinpointed))
    return derived(found.unique().sort(pl.all()), unclear)
