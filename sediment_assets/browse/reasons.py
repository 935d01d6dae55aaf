"""Why a training table lacks a call or a session, as far as the published `skips` and the declarations tell."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.browse.view import View, once
from sediment_assets.engine.catalog import SKIP_LOG, STEPS
from sediment_assets.engine.table import Doubt, Table
from sediment_assets.frames import CALL

UNDECLARED = "The table does not say what this reason means."


class Reason(NamedTuple):
    reason: str
    meaning: str
    count: int = 1  # type: ignore[assignment]
    unit: str = ""


def meaning_of(stage: str, reason: str) -> str:
    return STEPS[stage].reasons.get(reason, UNDECLARED) if stage in STEPS else UNDECLARED


@once
def skips(view: View) -> pl.DataFrame:
    """Without the doubts, which keep no row out."""
    doubts = [
        f"{name} {key}" for name, step in STEPS.items() for key, why in step.reasons.items() if type(why) is Doubt
    ]
    rows = view.scan(SKIP_LOG).filter(~pl.concat_str("stage", "reason", separator=" ").is_in(doubts))
    known = pl.col(CALL).is_null() | pl.col(CALL).is_in(view.calls[CALL].implode())
    return rows.filter(known).select("stage", "reason", "unit", "session_id", CALL, "commit_sha").collect()


def counted(rows: pl.DataFrame) -> list[Reason]:
    """The commonest first."""
    counts = (
        rows.group_by("stage", "reason", "unit").len().sort("len", "reason", "unit", descending=[True, False, False])
    )
    return [Reason(reason, meaning_of(stage, reason), count, unit) for stage, reason, unit, count in counts.rows()]


def _sifted(table: Table) -> Iterator[Table]:
    """A table, the step that it sifts, and so on."""
    yield table
    frames = [name for name, kind in table.inputs.items() if kind is pl.DataFrame]
    for name in dict.fromkeys([*frames[:1], *(case.among for case in table.otherwise)]):
        yield from _sifted(STEPS[name]) if name in STEPS else ()


def why_not(view: View, name: str, own: pl.DataFrame) -> list[Reason]:
    """`own` are the skips of a call or a session. Those of the table come first, and then those of earlier steps."""
    if name in view.policy.tables.unbuilt:
        return [Reason("recipe_off", "The policy does not fill this table.")]
    found = (counted(own.filter(stage=step.name)) for step in _sifted(STEPS[name]))
    return next(filter(None, found), [])


def about(view: View, session_id: str, call: str | None = None) -> pl.DataFrame:
    """The skips of a session and its calls; or those of one call, and of its session as a whole."""
    ours = pl.col("session_id") == session_id
    if call is None:
        return skips(view).filter(ours)
    return skips(view).filter((pl.col(CALL) == call) | (ours & pl.col(CALL).is_null() & (pl.col("unit") == "session")))
