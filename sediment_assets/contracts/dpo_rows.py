"""Rows for preference training."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import AttributionSource, Identity, ObservationIds, Stamped
from sediment_assets.contracts.scalars import Id, OrgId, Share
from sediment_assets.contracts.sft_rows import METADATA, RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION, SourceModel
from sediment_assets.contracts.shape import Shape, Stamp, Stored, about
from sediment_assets.contracts.trainer import Exact, Flags, NoTools, Prompt, Response

DpoRecipe = Literal["dpo_human", "dpo_outcome"]
SideSource = Annotated[AttributionSource | None, about("How that side was tied to its commit; null if abandoned.")]


class DPOProvenance(Shape, schema="training-rows/dpo-provenance/v1"):
    """What each side of a pair was derived under."""

    chosen: Annotated[Stamped, Stamp("5")]
    rejected: Annotated[Stamped, Stamp("5")]


class DPOMetadata(Shape, schema="training-rows/dpo-metadata/v4"):
    """Why one response is preferred to the other."""

    org_id: OrgId
    source_model: SourceModel
    chosen_completion_id: Id = about("The better call.")
    rejected_completion_id: Id = about("The worse call.")
    recipe_id: Annotated[DpoRecipe, RECIPE]
    recipe_version: Annotated[Literal[2], RECIPE_VERSION]
    chosen_label_source: Literal["explicit_accept", "resolved_ci_pass"] = about("What speaks for the better call.")
    rejected_label_source: Literal["explicit_reject", "resolved_ci_fail"] = about("What speaks against the worse one.")
    label_confidence: Share = about("The lower of the two sides' confidences.")
    ci_reliability: Share | None = about("The lower of their CI reliabilities; null if neither has a verdict.")
    confidence_margin: float = about("The chosen side's confidence less the rejected side's. It can be negative.")
    provenance: DPOProvenance = about("What the sides were derived under.")
    split: Literal["train", "eval"] = about("eval if either side's session is held out.")
    chosen_repository_identity: Identity
    rejected_repository_identity: Identity
    chosen_attribution_source: SideSource
    rejected_attribution_source: SideSource
    chosen_session_commit_observation_ids: ObservationIds
    rejected_session_commit_observation_ids: ObservationIds
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/dpo-pair/v4.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[4], SCHEMA_VERSION]
    prompt_exact: Annotated[Exact, Stored.EXTRA]
    flags: Annotated[Flags, Stored.EXTRA]


class DPOPair(Shape, schema="training-rows/dpo-pair/v4"):
    """Two responses of one model to one request, a better and a worse."""

    prompt: Prompt
    chosen: Response = about("The better response.")
    rejected: Response = about("The worse response.")
    tools: NoTools
    metadata: Annotated[DPOMetadata, METADATA]
