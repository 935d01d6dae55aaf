"""Whether each session's accepted edits went on to a commit."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import step, table
from sediment_assets.frames import Derived, attach, derived, field_of_each, first_reason, sift, skipped
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.scalars import (
    Count,
    OrgId,
    SessionId,
    Time,
)
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import (
    Stamped,
)
from sediment_assets.tables.outcomes.recovery_samples import SESSION


class SessionAbandonment(Shape, schema="derived-artifacts/session-abandonment/v1"):
    """A session whose accepted edits were never committed."""

    org_id: OrgId
    session_id: SessionId
    accepted_decisions: Count = about("Its accepted edits.")
    explicit_accepted_decisions: Count = about("Those that a person accepted.")
    last_decision_at: Time = about("Its last decision, from which the grace horizon runs.")
    as_of: Time = about("The time of the newest fact, which stands in for the clock.")
    provenance: Annotated[Stamped, Stamp("6")]


SessionStatus = Literal["committed", "abandoned", "in_flight", "attribution_unavailable"]


class AcceptedSessionOutcome(Shape, schema="derived-artifacts/accepted-session-outcome/v2"):
    """Whether a session that had an edit accepted went on to a commit."""

    org_id: OrgId
    session_id: SessionId
    accepted_decisions: Count = about("Its accepted edits.")
    explicit_accepted_decisions: Count = about("Those that a person accepted.")
    last_decision_at: Time = about("Its last decision, from which the grace horizon runs.")
    as_of: Time = about("The time of the newest fact, which stands in for the clock.")
    status: SessionStatus = about("in_flight and abandoned occur only under a policy with `[abandonment]`.")
    provenance: Annotated[Stamped, SESSION]


EXPLICIT_ACCEPT = pl.col("accepted") & pl.col("explicit")
DAY_US, _ALL_TIME_DAYS = 86_400_000_000, 2**22  # longer than the calendar, and short enough for 64-bit microseconds


def past_horizon(moment: pl.Expr, policy: AbandonmentPolicy) -> pl.Expr:
    """Whether a session's grace has run out at that moment."""
    waited = (moment - pl.col("last_decision_at")).dt.total_microseconds()
    return waited > min(policy.grace_horizon_days, _ALL_TIME_DAYS) * DAY_US


class CommittedSession(Shape):
    session_id: str
    repository: str
    noted: bool


@step(CommittedSession, scope="org")
def committed_sessions(
    observed_edges: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    attributions: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """Each session and repository in which it reached a commit, and whether a note says so.

    To call work abandoned is a claim, so under that policy any sign of a commit counts, and not only an observation.
    """
    signs = [(observed_edges, True), (noted_sessions, True), (attributions, False), (edit_survivals, False)]
    found = pl.concat(
        rows.select("session_id", "repository").with_columns(noted=noted)
        for rows, noted in (signs if abandonment_policy else signs[:1])
    )
    return Derived(found.unique().sort(pl.all()))


class Clock(Shape):
    as_of: Time


@step(Clock, scope="org")
def evidence_clock(
    developer_decisions: pl.DataFrame,
    replies: pl.DataFrame,
    edit_scores: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """One row, with the time of the newest fact as `as_of`."""
    clocks = [facts["captured_at"] for facts in (developer_decisions, repository_evidence, repository_renames)]
    # Where the horizon counts, one client whose clock runs ahead must not get everyone's work abandoned.
    clocks += [edit_scores["captured_at"] if abandonment_policy else developer_decisions["occurred_at"]]
    return Derived(pl.concat([*clocks, replies["observed_at"]]).to_frame("as_of").max())


@table(AcceptedSessionOutcome, scope="org")
def session_outcomes(
    developer_decisions: pl.DataFrame,
    committed_sessions: pl.DataFrame,
    blind_spots: pl.DataFrame,
    evidence_clock: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """One row per session with an accepted edit: committed, in flight, abandoned, or out of our sight."""
    decided = developer_decisions.group_by("session_id").agg(
        accepted_decisions=pl.sum("accepted"),
        explicit_accepted_decisions=EXPLICIT_ACCEPT.sum(),
        last_decision_at=pl.max("occurred_at"),
    )
    decided = decided.join(evidence_clock, how="cross")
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


class AbandonedCall(Shape):
    session_id: str
    abandonment: SessionAbandonment
    inference_call_id: str


@step(AbandonedCall, scope="org")
def abandoned_calls(
    session_outcomes: pl.DataFrame, developer_decisions: pl.DataFrame, call_decisions: pl.DataFrame
) -> Derived:
    """The calls of abandoned sessions that a person accepted, each with its session's `abandonment`."""
    sessions, implicit = sift(
        session_outcomes.filter(status="abandoned"),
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
