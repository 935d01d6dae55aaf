"""Segments of sessions, with all that CI said of their commits."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import COMMIT, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import OrgId, SessionId
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split, VerdictSource
from sediment_assets.tables.git.ci_resolutions import CIResolution
from sediment_assets.tables.outcomes.rollout_commits import ambiguous_commits
from sediment_assets.tables.outcomes.standings import without_false_passes
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.needs import ci_results
from sediment_assets.tables.training.representation import row_faults
from sediment_assets.tables.training.rlvr import (
    UNREWARDED,
    InstanceId,
    Recipe,
    RecipeVersion,
    Resolution,
    RewardSource,
    RolloutStamp,
    VerifierResults,
    judged_sessions,
)
from sediment_assets.tables.training.segments import FIRST_CALL, SegmentIndex, Turns


class SedimentRolloutRow(Shape, schema="training-rows/sediment-rlvr-rollout/v4"):
    """One segment of a session, with all that CI said of the session's commits."""

    instance_id: InstanceId
    recipe_id: Recipe
    recipe_version: RecipeVersion
    reward_source: Annotated[RewardSource, Stored.OMITTED]
    ci_resolution: Annotated[Resolution, Stored.OMITTED]
    org_id: OrgId
    session_id: SessionId
    segment_index: SegmentIndex
    turns: Turns
    verifier_results: VerifierResults
    ci_resolutions: list[CIResolution] = about("The resolution of each of the session's commits that has one.")
    attribution_source: LinkSource
    split: Split
    provenance: RolloutStamp
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/sediment-rlvr-rollout/v4.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[4], SCHEMA_VERSION]
    verdict_source: VerdictSource


@training_table(SedimentRolloutRow, scope="session", call=FIRST_CALL, skips=UNREWARDED, needs=[ci_results])
def rlvr_rollouts(
    segments: pl.DataFrame,
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    suspect_messages: pl.DataFrame,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """Each unbroken run of a session's turns, with what CI said of each of the session's commits."""
    ids = "session_commit_observation_ids"
    resolved = rollout_commits.drop_nulls("ci_resolution").sort(COMMIT)
    evidence = resolved.group_by("session_id").agg(pl.col(ids).explode().sort(), ci_resolutions="ci_resolution")
    sessions = attach(judged_sessions(rollouts, rollout_commits).drop(ids, "commits"), evidence, "session_id")
    rows, short = without_false_passes(attach(segments, sessions, "session_id"), "segment", session_standings, upstream)
    sound = sift(rows, "segment", row_faults(rows, SedimentRolloutRow, messages, suspect_messages))
    return derived(*sound, short, ambiguous_commits(rollout_commits))
