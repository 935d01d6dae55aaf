"""The sessions that have a decision, and which of them reached a commit."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import Derived
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape

EXPLICIT_ACCEPT = pl.col("accepted") & pl.col("explicit")


class DecidedSession(Shape):
    session_id: str
    user_id: str | None
    accepted_decisions: int
    explicit_accepted_decisions: int
    began: Time
    last_decision_at: Time
    captured_at: Time


@step(DecidedSession, scope="session")
def decided_sessions(developer_decisions: pl.DataFrame) -> pl.DataFrame:
    """Each session that has a decision, with its developer, its accepts, and the times of its decisions."""
    rows = developer_decisions.group_by("session_id").agg(
        pl.min("user_id"),
        pl.max("captured_at"),
        accepted_decisions=pl.sum("accepted"),
        explicit_accepted_decisions=EXPLICIT_ACCEPT.sum(),
        began=pl.min("occurred_at"),
        last_decision_at=pl.max("occurred_at"),
    )
    return rows.sort("session_id")


class CommittedSession(Shape):
    session_id: str
    user_id: str | None
    repository: str
    noted: bool


@step(CommittedSession, scope="session")
def committed_sessions(
    decided_sessions: pl.DataFrame,
    observed_commits: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    attributions: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    abandonment_policy: AbandonmentPolicy | None,
) -> Derived:
    """Each decided session and repository in which it reached a commit, and whether a note says so.

    To call work abandoned is a claim, so under that policy any sign of a commit counts, and not only an observation.
    """
    signs = [(observed_commits, True), (noted_sessions, True), (attributions, False), (edit_survivals, False)]
    found = pl.concat(
        rows.select("session_id", "repository").with_columns(noted=noted)
        for rows, noted in (signs if abandonment_policy else signs[:1])
    )
    return Derived(
        found.unique().join(decided_sessions.select("session_id", "user_id"), on="session_id").sort(pl.all())
    )
