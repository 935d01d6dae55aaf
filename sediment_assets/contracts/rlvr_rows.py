"""Rows for reinforcement learning, whose reward is CI's verdict."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import CIResolution, Identity, LinkSource, ObservationIds, Split, Stamped
from sediment_assets.contracts.forge_facts import CIOutcome
from sediment_assets.contracts.messages import Part, ToolCallPart
from sediment_assets.contracts.scalars import (
    CallId,
    Content,
    Count,
    Harness,
    InteractionMode,
    OrgId,
    Repo,
    SessionId,
    Sha,
)
from sediment_assets.contracts.sft_rows import METADATA, RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.contracts.shape import Shape, Stamp, Stored, about
from sediment_assets.contracts.verifiers import Verification

InstanceId = Annotated[str, about("A name for the row that every build gives again.")]
Recipe = Annotated[Literal["rlvr_ci"], RECIPE]
RecipeVersion = Annotated[Literal[1], RECIPE_VERSION]
RewardSource = Annotated[Literal["resolved_ci_pass", "resolved_ci_fail"], about("The verdict behind the reward.")]
Resolution = Annotated[CIResolution, about("The CI resolution of the commit that gives the session its verdict.")]
VerifierResults = Annotated[list[CIOutcome], about("The CI outcomes behind the row, by id.")]
Verifier = Annotated[Verification, Stored.OMITTED, about("How to check the repository, if the operator said.")]
RolloutStamp = Annotated[Stamped, Stamp("4")]
BaseCommit = Annotated[Sha, about("The commit before the session's first.")]
Problem = Annotated[Content, about("The session's first user message.")]
Patch = Annotated[Content, about("The diff from the base to the commit that has the verdict.")]
SegmentIndex = Annotated[Count, about("Which of the session's segments this is, from 0.")]


class RLVRDecisionRow(Shape, schema="training-rows/rlvr-decision/v2"):
    """A decision on a turn, in brief."""

    accepted: bool = about("Whether the edit was taken.")
    explicit: bool = about("Whether a person chose.")
    agent_harness: Harness
    interaction_mode: InteractionMode = about("How the edit was offered.")
    file_path: str = about("The edited file; empty if the client named none.")


class RLVRInferenceMessageRow(Shape, schema="training-rows/rlvr-inference-message/v2"):
    """A message as it was captured."""

    role: Content = about("Who wrote it.")
    parts: list[Part] = about("Its content, in order.")
    finish_reason: Annotated[Content, Stored.OMITTED] = about("Why the model stopped.")


CapturedMessages = list[Annotated[RLVRInferenceMessageRow, Stored.JSON]]


class RLVRTurnRow(Shape, schema="training-rows/rlvr-turn/v3"):
    """One call of a segment."""

    inference_call_id: CallId
    new_messages: CapturedMessages = about("What the request adds to the request before it.")
    completion: Content = about("The response's text and the strings of its tool arguments, a line each.")
    tool_calls: list[ToolCallPart] = about("The response's tool calls.")
    decisions: list[RLVRDecisionRow] = about("The decisions on the call, oldest first.")


Turns = Annotated[list[RLVRTurnRow], about("The segment's calls, in order.")]


class NemoGymResponsesCreateParams(Shape, schema="training-rows/nemo-gym-responses-create-params/v2"):
    """Where a segment starts."""

    input: CapturedMessages = about("Its first request.")


class NemoGymResponse(Shape, schema="training-rows/nemo-gym-response/v3"):
    """What happened in a segment."""

    turns: Turns


class SedimentTaskRow(Shape, schema="training-rows/sediment-rlvr-task/v3"):
    """A session as a task: what was asked, what was committed, and whether that passed."""

    instance_id: InstanceId
    recipe_id: Recipe
    recipe_version: RecipeVersion
    reward_source: RewardSource
    repo: Repo
    base_commit: BaseCommit
    problem_statement: Problem
    reference_patch: Patch
    verification: Verifier
    verifier_results: VerifierResults
    ci_resolution: Resolution
    attribution_source: LinkSource
    split: Split
    provenance: RolloutStamp
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/sediment-rlvr-task/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]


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


class SWEBenchMetadata(Shape, schema="training-rows/swe-bench-metadata/v3"):
    """The evidence that a task's patch passed."""

    recipe_id: Recipe
    recipe_version: RecipeVersion
    reward_source: Literal["resolved_ci_pass"] = about("The verdict on the patch.")
    verification: Verifier
    verifier_results: VerifierResults
    ci_resolution: Resolution
    attribution_source: LinkSource
    split: Split
    provenance: RolloutStamp
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/swe-bench-task/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]


class SWEBenchTaskRow(Shape, schema="training-rows/swe-bench-task/v3"):
    """A session whose commits passed CI, under SWE-bench's field names."""

    instance_id: InstanceId
    repo: Repo
    base_commit: BaseCommit
    problem_statement: Problem
    patch: Patch
    metadata: Annotated[SWEBenchMetadata, METADATA]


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
