"""The sessions whose facts must be read together: a twin, a later reading or a second account may lie in another."""

from collections.abc import Callable, Iterator

import polars as pl

from sediment_assets.facts.twins import ANSWER, PATCH_ID, TOOL_ID, WITNESSED_CALL
from sediment_assets.frames import CALL

Find = Callable[[str, str | pl.Expr, pl.Series], pl.LazyFrame]
"""Gives the stored rows of a table whose key is among some values."""
CALLS, LATER = "inference_calls", "call_continuations"
DECISIONS, REREADINGS = "developer_decisions", "edit_rereadings"


def values(key: str | pl.Expr, *frames: pl.LazyFrame | pl.DataFrame) -> pl.Series:
    """The distinct ones that a key has in some rows, without null."""
    return pl.concat(rows.lazy().select(key) for rows in frames).drop_nulls().unique().collect().to_series()


def _with_calls(find: Find, sessions: pl.Series, mixed: bool) -> Iterator[pl.LazyFrame]:
    def both(key: str | pl.Expr, wanted: pl.Series) -> list[pl.LazyFrame]:
        return [find(table, key, wanted) for table in (CALLS, LATER)]

    calls, later = (
        rows.select(CALL, "model_call_id", *[ANSWER] * mixed).collect() for rows in both("session_id", sessions)
    )
    yield find(CALLS, CALL, values(CALL, later.join(calls, on=CALL, how="anti")))
    yield find(LATER, CALL, values(CALL, calls, later))
    if mixed:
        yield from both("model_call_id", values("model_call_id", calls, later))
        tools = values(TOOL_ID, find("messages", "hash", values("answer", calls, later)))
        yield from both(ANSWER, values("hash", find("messages", TOOL_ID, tools)))


def _with_decisions(find: Find, sessions: pl.Series) -> Iterator[pl.LazyFrame]:
    own = find(DECISIONS, "session_id", sessions).select("decision_id", WITNESSED_CALL, PATCH_ID).collect()
    again = find(REREADINGS, "fact_id", own["decision_id"])
    ids = pl.concat([values("witnessed_call", own), values("patch_id", own), values(PATCH_ID, again)])
    yield find(DECISIONS, WITNESSED_CALL, ids)
    yield find(DECISIONS, PATCH_ID, ids)
    yield find(DECISIONS, "decision_id", values("fact_id", find(REREADINGS, PATCH_ID, ids)))


def tied_sessions(find: Find, table: str, sessions: pl.Series, mixed: bool) -> pl.Series:
    """These, and those that share with one of them, at any remove, an id by which the table's rows are joined.

    Calls can have twins only if they are `mixed`, which is to say from gateways and from transcripts.
    """
    known = new = sessions.unique()
    while len(new) and table in (CALLS, LATER, DECISIONS):
        found = _with_decisions(find, new) if table == DECISIONS else _with_calls(find, new, mixed)
        new = (named := values("session_id", *found)).filter(~named.is_in(known.implode()))
        known = pl.concat([known, new])
    return known
