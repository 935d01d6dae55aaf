"""Whether each session's accepted edits went on to a commit."""

from collections.abc import Iterator
from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import Doubt, step, table
from sediment_assets.frames import Derived, attach, derived, field_of_each, first_reason, sift, skipped
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.scalars import Count, OrgId, SessionId, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Stamped
from sediment_assets.tables.outcomes.decided_sessions import EXPLICIT_ACCEPT

DAY_US, _ALL_TIME_DAYS = 86_400_000_000, 2**22  # longer than the calendar, and short enough for 64-bit microseconds
SESSION = Stamp("6", digest=None)
UNDECIDED = {
    "no_accepted_decision": "No edit of the session was accepted.",
    "session_commit_unobserved": Doubt("The session was observed on no commit."),
    "attribution_unavailable": Doubt("The session may have commits that could not be seen."),
    "within_grace_horizon": Doubt("The session has no commit, but it is too early to call it abandoned."),
}
NO_NEGATIVE = {
    "implicit_only_session": "The session was abandoned, but no person chose to accept any of its edits.",
    "explicit_accept_unjoined": "An accept of an abandoned session names no stored call.",
}

SessionStatus = Literal["committed", "abandoned", "in_flight", "attribution_unavailable"]


class _Accepted(Shape):
    org_id: OrgId
    session_id: SessionId
    accepted_decisions: Count = about("Its accepted edits.")
    explicit_accepted_decisions: Count = about("Those that a person accepted.")
    last_decision_at: Time = about("Its last decision, from which the grace horizon runs.")
    as_of: Time = about("The time of the newest fact, which stands in for the clock.")


class SessionAbandonment(_Accepted, schema="derived-artifacts/session-abandonment/v1"):
    """A session whose accepted edits were never committed."""

    as_of: Time = about("When the grace horizon ran out.")
    provenance: Annotated[Stamped, Stamp("6")]


class AcceptedSessionOutcome(_Accepted, schema="derived-artifacts/accepted-session-outcome/v2"):
    """Whether a session that had an edit accepted went on to a commit."""

    status: SessionStatus = about("in_flight and abandoned occur only under a policy with `[abandonment]`.")
    provenance: Annotated[Stamped, SESSION]


def past_horizon(moment: pl.Expr, policy: AbandonmentPolicy) -> pl.Expr:
    """Whether a session's grace has run out at that moment."""
    waited = (moment - pl.col("last_decision_at")).dt.total_microseconds()
    return waited > min(policy.grace_horizon_days, _ALL_TIME_DAYS) * DAY_US


class Clock(Shape):
    as_of: Time | None


@step(Clock, scope="org")
def evidence_clock(
    session_clocks: pl.DataFrame, repository_evidence: pl.DataFrame, repository_renames: pl.DataFrame
) -> Derived:
    """One row, with the time of the newest fact as `as_of`."""
    clocks = [facts["captured_at"] for facts in (repository_evidence, repository_renames)]
    return Derived(pl.concat([*clocks, session_clocks["as_of"]]).to_frame("as_of").max())


def abandoned_sessions_made_no_commit(rows: pl.DataFrame, session_commits: pl.DataFrame) -> Iterator[str]:
    """No session counts as abandoned while its rollout lists a commit."""
    for session in rows.filter(status="abandoned").join(session_commits, on="session_id", how="semi")["session_id"]:
        yield f"calls the session {session} abandoned, though it made a commit"


@table(AcceptedSessionOutcome, scope="org", skips=UNDECIDED, checks=[abandoned_sessions_made_no_commit])
def session_outcomes(
    decided_sessions: pl.DataFrame,
    committed_sessions: pl.DataFrame,
    blind_spots: pl.DataFrame,
    evidence_clock: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """One row per session with an accepted edit: committed, in flight, abandoned, or unknown for lack of evidence."""
    decided = decided_sessions.drop("user_id", "began", "captured_at").join(evidence_clock, how="cross")
    sessions, refused = sift(decided, "session", no_accepted_decision=pl.col("accepted_decisions") == 0)
    committed = pl.col("session_id").is_in(committed_sessions["session_id"].implode())
    status = first_reason(committed=committed, attribution_unavailable=~committed)
    reasons = {"attribution_unavailable": "session_commit_unobserved"}
    if abandonment_policy:
        late, blind = past_horizon(pl.col("as_of"), abandonment_policy), pl.col("detail").is_not_null()
        status = first_reason(committed=committed, attribution_unavailable=blind, in_flight=~late, abandoned=late)
        reasons = {"attribution_unavailable": "attribution_unavailable", "in_flight": "within_grace_horizon"}
    rows = attach(sessions.sort("session_id"), blind_spots, "session_id").with_columns(status=status)
    undecided = rows.with_columns(reason=pl.col("status").replace_strict(reasons, default=None))
    return derived(rows.drop("detail"), refused, skipped(undecided, "session"))


class AbandonedSession(Shape):
    session_id: str
    accepted_decisions: int
    explicit_accepted_decisions: int
    last_decision_at: Time
    as_of: Time


@step(AbandonedSession, scope="org")
def abandoned_sessions(session_outcomes: pl.DataFrame, abandonment_policy: AbandonmentPolicy | None) -> pl.DataFrame:
    """Each abandoned session, `as_of` the end of its grace, so that newer facts leave its row as it is."""
    grace = pl.duration(days=min((abandonment_policy or AbandonmentPolicy()).grace_horizon_days, _ALL_TIME_DAYS))
    return session_outcomes.filter(status="abandoned").with_columns(as_of=pl.col("last_decision_at") + grace)


class AbandonedCall(Shape):
    session_id: str
    abandonment: SessionAbandonment
    inference_call_id: str


@step(AbandonedCall, scope="session", order=["inference_call_id"], skips=NO_NEGATIVE)
def abandoned_calls(
    abandoned_sessions: pl.DataFrame, developer_decisions: pl.DataFrame, call_decisions: pl.DataFrame
) -> Derived:
    """The calls of abandoned sessions that a person accepted, each with its session's `abandonment`."""
    sessions, implicit = sift(
        abandoned_sessions,
        "session",
        implicit_only_session=pl.col("explicit_accepted_decisions") == 0,
    )
    why = pl.struct(pl.selectors.by_name(*SessionAbandonment.model_fields, require_all=False))
    accepts = developer_decisions.filter(EXPLICIT_ACCEPT).select("session_id", "decision_id")
    accepts = accepts.join(sessions.select("session_id", abandonment=why), on="session_id")
    attached = call_decisions.select("inference_call_id", decision_id=field_of_each("decisions", "decision_id"))
    joined, unjoined = sift(
        attach(accepts, attached.explode("decision_id"), "decision_id").rename({"decision_id": "fact_id"}),
        "decision",
        explicit_accept_unjoined=pl.col("inference_call_id").is_null(),
    )
    return derived(joined.drop("fact_id").unique("inference_call_id").sort("inference_call_id"), implicit, unjoined)
