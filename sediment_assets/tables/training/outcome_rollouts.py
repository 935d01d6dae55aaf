"""Rollouts that are rewarded by what became of their pull requests."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import FAULTS
from sediment_assets.engine.services import Upstream
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, attach, derived, field_of_each, first_reason, sift
from sediment_assets.shapes.scalars import OrgId, SessionId, Sha
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Split, Stamped
from sediment_assets.tables.outcomes.session_rewards import UNLINKED, LinkedPullRequest
from sediment_assets.tables.outcomes.standings import SESSION_SHORTFALLS
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.needs import pull_requests
from sediment_assets.tables.training.representation import row_faults
from sediment_assets.tables.training.rlvr import InstanceId
from sediment_assets.tables.training.segments import FIRST_CALL, SegmentIndex, Turns

SKIPS = {
    **SESSION_SHORTFALLS,
    **FAULTS,
    **UNLINKED,
    "pull_request_open": "The session's pull requests are all still open.",
}


class OutcomeRolloutRow(Shape, schema="training-rows/outcome-rollout/v1", own=True):
    """One segment of a session, with the reward of its pull requests and that of CI."""

    instance_id: InstanceId
    org_id: OrgId
    session_id: SessionId
    segment_index: SegmentIndex
    turns: Turns
    outcome_reward: float = about("The mean reward of the session's decided pull requests.")
    ci_reward: float | None = about("1 if its last commit passed and its work stood, 0 if that failed; else null.")
    ci_commit_sha: Sha | None = about("That commit.")
    pull_requests: list[LinkedPullRequest] = about("The session's pull requests, lowest reward first.")
    recipe_id: Annotated[Literal["rlvr_outcome"], RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/outcome-rollout/v1.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[1], SCHEMA_VERSION]


@training_table(OutcomeRolloutRow, scope="session", call=FIRST_CALL, skips=SKIPS, needs=[pull_requests])
def outcome_rollouts(
    segments: pl.DataFrame,
    session_rewards: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    session_sides: pl.DataFrame,
    suspect_messages: pl.DataFrame,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """Each unbroken run of a session's turns, rewarded by what became of its pull requests, with CI's reward too."""
    rewards = session_rewards.select(
        "session_id", "pull_requests", outcome_reward="reward", withheld=pl.col("withheld").is_not_null()
    )
    verdicts = rollout_commits.filter("selected").select("session_id", ci_reward="reward", ci_commit_sha="commit_sha")
    rows = segments.clear() if upstream else segments
    for sessions in (rewards, verdicts, session_standings, session_sides):
        rows = attach(rows, sessions, "session_id")
    in_part = field_of_each("pull_requests", "undone_share").list.eval(pl.element().is_between(0, 1, closed="none"))
    rows, undecided = sift(
        rows,
        "segment",
        first_reason(no_pull_request=pl.col("pull_requests").list.len() == 0),
        pl.when(pl.col("withheld") | (pl.col("outcome_reward") > 0)).then("shortfall"),
        pull_request_open=pl.col("outcome_reward").is_null(),
        partly_reverted=in_part.list.any() & (pl.col("outcome_reward") > 0),
    )
    rows = rows.with_columns(pl.when(pl.col("shortfall").is_null() | (pl.col("ci_reward") == 0)).then("ci_reward"))
    return derived(*sift(rows, "segment", row_faults(rows, OutcomeRolloutRow, messages, suspect_messages)), undecided)
