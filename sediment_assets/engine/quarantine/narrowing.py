"""The calls that decide what a quarantine withholds. The others are only searched, and never held."""

import polars as pl

from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts
from sediment_assets.engine.quarantine.withheld import holding, lines_in, withheld_calls
from sediment_assets.facts.families import REPEATED, first_kin
from sediment_assets.facts.ties import CALLS
from sediment_assets.frames import CALL

SESSIONS_AT_ONCE = 500


def _sessions_where(facts: Facts, condition: pl.Expr) -> pl.Series:
    readings = (facts.stored(table).filter(condition).select("session_id") for table in (CALLS, "call_continuations"))
    return facts.tied(CALLS, pl.concat(readings).unique().collect(engine="streaming").to_series())


def _saying(facts: Facts, hidden: pl.DataFrame, lines: pl.Series) -> pl.Series:
    """The sessions with a message that holds one of these lines of the hidden calls."""
    hashes = hidden.select(pl.concat_list("input_messages", "output_messages").explode()).to_series()
    said = lines_in(pl.Series("text", StoredMessages(facts).texts(hashes).values(), pl.String).to_frame())
    texts = said.filter(pl.col("line").is_in(lines.implode()))["text"].unique().to_list()
    found = facts.stored("messages").filter(pl.col("text").str.contains_any(pl.lit(texts, pl.List(pl.String))))
    return _sessions_where(facts, holding(found.select("hash").collect(engine="streaming").to_series()))


def _with_kin(facts: Facts, sessions: pl.Series, origins: pl.DataFrame) -> pl.Series:
    """And every session that may be related to one, or that shows an id which seems to relate them to be repeated."""
    if origins.is_empty():
        return sessions
    ties = origins.select("session_id", "origin_id")
    everyone = pl.concat([sessions, ties["session_id"], ties["origin_id"]]).unique(maintain_order=True)
    kin = everyone.filter(first_kin(everyone, ties.iter_rows()).is_in(sessions.implode()))
    return pl.concat([kin, _sessions_where(facts, pl.col(CALL).str.extract(REPEATED).is_in(kin.implode()))]).unique()


def recorded_calls(facts: Facts, hidden: pl.Series) -> pl.LazyFrame:
    """Every reading of these calls, as `hidden`, and enough of the visible ones for `withheld_calls`.

    Sessions are taken in until every one that says a line of the hidden calls' own is among them. A common line
    ceases to be their own with the first few, so the rest of those that say it are never needed.
    """
    sessions = pl.Series("session_id", dtype=pl.String)
    if hidden.is_empty():
        return facts.recorded_calls(hidden, sessions)
    if facts.by_session(CALLS).height <= SESSIONS_AT_ONCE:
        return facts.recorded_calls(hidden)
    origins = facts.visible("session_origins").collect()
    more = facts.find(CALLS, CALL, hidden).select(pl.col("session_id").unique()).collect().to_series()
    while True:
        sessions = _with_kin(facts, pl.concat([sessions, more]), origins)
        calls = facts.recorded_calls(hidden, sessions).collect()
        own = withheld_calls(calls.lazy(), origins, StoredMessages(facts), False).rows["lines"].explode().drop_nulls()
        saying = _saying(facts, calls.filter("hidden"), own) if len(own) else sessions
        if (more := saying.filter(~saying.is_in(sessions.implode())).head(SESSIONS_AT_ONCE)).is_empty():
            return calls.lazy()
