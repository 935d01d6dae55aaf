"""Rows for supervised fine-tuning."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import AttributionSource, Identity, ObservationIds, Split, Stamped
from sediment_assets.contracts.scalars import CallId, CommitSha, Id, OrgId, Repo, SessionId, Share
from sediment_assets.contracts.shape import Shape, Stamp, Stored, about
from sediment_assets.contracts.trainer import Exact, Flags, NoTools, Prompt, Response

SftRecipe = Literal["sft_curated", "sft_verified"]

RECIPE = about("The rules that chose the row.")
RECIPE_VERSION = about("The version of those rules.")
SCHEMA_ID = about("The row's JSON Schema.")
SCHEMA_VERSION = about("That schema's version.")
METADATA = about("The evidence for the row, which is not for the model to see.")

SourceModel = Annotated[Id, about("The model that wrote the response.")]
Confidence = Annotated[Share, about("How far the label can be trusted.")]
CIReliability = Annotated[Share | None, about("The reliability of the commit's CI verdict; null without one.")]
Eligibility = Annotated[
    Literal["explicit_accept", "edit_retention", "resolved_ci_pass"], about("The evidence that admitted the row.")
]


class SFTMetadata(Shape, schema="training-rows/sft-metadata/v3"):
    """Why a response is worth imitating."""

    org_id: OrgId
    source_model: SourceModel
    completion_id: CallId
    recipe_id: Annotated[SftRecipe, RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    eligibility_source: Eligibility
    label_confidence: Confidence
    ci_reliability: CIReliability
    provenance: Annotated[Stamped, Stamp("5")]
    split: Split
    repository_identity: Identity
    attribution_source: AttributionSource | None = about("How the call was tied to its commit.")
    session_commit_observation_ids: ObservationIds
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/sft-sample/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]
    prompt_exact: Annotated[Exact, Stored.EXTRA]
    flags: Annotated[Flags, Stored.EXTRA]


class SFTSample(Shape, schema="training-rows/sft-sample/v3"):
    """One call to imitate: its request and its response."""

    prompt: Prompt
    completion: Response = about("The response to learn.")
    tools: NoTools
    metadata: Annotated[SFTMetadata, METADATA]


class SourceIds(Shape, schema="training-rows/diff-sft-source-ids/v2"):
    """The facts behind a patch row."""

    inference_call_id: CallId
    decision_ids: list[Id] = about("The decisions on the call, sorted.")
    ci_outcome_ids: list[Id] = about("The commit's CI outcomes, sorted.")
    session_commit_observation_ids: ObservationIds


class DiffSFTMetadata(Shape, schema="training-rows/diff-sft-metadata/v3"):
    """Why a patch is worth imitating."""

    org_id: OrgId
    session_id: SessionId
    repo: Repo
    commit_sha: CommitSha
    source_model: SourceModel
    completion_id: CallId
    recipe_id: Annotated[SftRecipe, RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    eligibility_source: Eligibility
    label_confidence: Confidence
    ci_reliability: CIReliability
    provenance: Annotated[Stamped, Stamp("5")]
    split: Split
    source_ids: SourceIds = about("The facts behind the row.")
    repository_identity: Identity
    attribution_sources: list[AttributionSource] = about("How the patch's files were tied to the call, sorted.")
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/diff-sft-sample/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]
    prompt_exact: Annotated[Exact, Stored.EXTRA]
    flags: Annotated[Flags, Stored.EXTRA]


class DiffSFTSample(Shape, schema="training-rows/diff-sft-sample/v3"):
    """One call's request, answered by what one commit did to the files that the call wrote."""

    prompt: Prompt
    completion: Response = about("One assistant message that holds the patch.")
    tools: NoTools
    metadata: Annotated[DiffSFTMetadata, METADATA]
