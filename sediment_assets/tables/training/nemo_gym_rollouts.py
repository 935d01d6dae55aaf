"""Rewarded segments, under NeMo Gym's field names."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import Upstream, Verifiers
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import Derived, attach, derived, field_of_each, sift
from sediment_assets.shapes.scalars import OrgId, SessionId
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split, VerdictSource
from sediment_assets.tables.outcomes.rollout_commits import ambiguous_commits, with_verification
from sediment_assets.tables.outcomes.standings import without_false_passes
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, SCHEMA_ID, SCHEMA_VERSION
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
    Verifier,
    VerifierResults,
    judged_sessions,
)
from sediment_assets.tables.training.segments import FIRST_CALL, CapturedMessages, SegmentIndex, Turns


class NemoGymResponsesCreateParams(Shape, schema="training-rows/nemo-gym-responses-create-params/v2"):
    """Where a segment starts."""

    input: CapturedMessages = about("Its first request.")


class NemoGymResponse(Shape, schema="training-rows/nemo-gym-response/v3"):
    """What happened in a segment."""

    turns: Turns


class NemoGymMetadata(Shape, schema="training-rows/nemo-gym-metadata/v4"):
    """The evidence for a segment's reward."""

    instance_id: InstanceId
    recipe_id: Recipe
    recipe_version: RecipeVersion
    reward_source: Annotated[RewardSource, Stored.OMITTED]
    org_id: OrgId
    session_id: SessionId
    segment_index: SegmentIndex
    verification: Verifier
    verifier_results: VerifierResults
    ci_resolution: Annotated[Resolution, Stored.OMITTED]
    attribution_source: LinkSource
    split: Split
    provenance: RolloutStamp
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/nemo-gym-rollout/v4.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[4], SCHEMA_VERSION]


class NemoGymRolloutRow(Shape, schema="training-rows/nemo-gym-rollout/v4"):
    """One segment of a session, under NeMo Gym's field names."""

    responses_create_params: NemoGymResponsesCreateParams = about("The segment's start.")
    response: NemoGymResponse = about("The segment's turns.")
    reward: Annotated[float, Stored.OMITTED] = about("1 if the session's verdict is a pass, and 0 if it is a failure.")
    metadata: Annotated[NemoGymMetadata, METADATA]
    verdict_source: VerdictSource


@training_table(NemoGymRolloutRow, scope="session", call=FIRST_CALL, skips=UNREWARDED, needs=[ci_results])
def nemo_gym_rollouts(
    segments: pl.DataFrame,
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    verifiers: Verifiers,
    suspect_messages: pl.DataFrame,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """Each unbroken run of a session's turns in NeMo Gym's form, rewarded by CI's verdict on its last commit."""
    tested, made = (field_of_each(column, "repo").list.unique() for column in ("verifier_results", "commits"))
    names = pl.when(tested.list.len() > 0).then(tested).otherwise(made)
    repo = pl.coalesce("repo", pl.when(names.list.len() == 1).then(names.list.first()))
    sessions = with_verification(judged_sessions(rollouts, rollout_commits).with_columns(repo=repo), verifiers)
    rows = attach(segments, sessions.drop("commits"), "session_id")
    rows, short = without_false_passes(rows, "segment", session_standings, upstream)
    rows = rows.with_columns(input=pl.col("turns").list.first().struct["new_messages"])
    sound = sift(rows, "segment", row_faults(rows, NemoGymRolloutRow, messages, suspect_messages))
    return derived(*sound, short, ambiguous_commits(rollout_commits))
