"""When each session was at work, and all of them together."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape


class SessionClock(Shape):
    session_id: str
    first_call_at: Time | None
    last_call_at: Time | None
    as_of: Time


@step(SessionClock, scope="session")
def session_clocks(
    call_names: pl.DataFrame,
    decided_sessions: pl.DataFrame,
    edit_scores: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> pl.DataFrame:
    """The times of each session's first and last call, and that of its newest fact as `as_of`."""
    clocks = [
        call_names.select("session_id", "observed_at", as_of="observed_at"),
        decided_sessions.select("session_id", as_of="captured_at"),
        # Where the horizon counts, one client whose clock runs ahead must not get everyone's work abandoned.
        edit_scores.select("session_id", as_of="captured_at")
        if abandonment_policy
        else decided_sessions.select("session_id", as_of="last_decision_at"),
    ]
    sessions = pl.concat(clocks, how="diagonal").group_by("session_id")
    rows = sessions.agg(pl.max("as_of"), first_call_at=pl.min("observed_at"), last_call_at=pl.max("observed_at"))
    return rows.sort("session_id")


class CallSpan(Shape):
    first_call_at: Time
    last_call_at: Time


@step(CallSpan, scope="org")
def call_span(session_clocks: pl.DataFrame) -> pl.DataFrame:
    """One row, with the times of the first and the last call of all; none if there is no call."""
    return session_clocks.select(pl.min("first_call_at"), pl.max("last_call_at")).drop_nulls()
