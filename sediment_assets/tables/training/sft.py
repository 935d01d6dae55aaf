"""Responses to imitate, because a person accepted them or CI passed them."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE, UNMENDED
from sediment_assets.chat.shapes import Exact, Flags, NoTools, Prompt, Response
from sediment_assets.chat.strict import Mapper
from sediment_assets.frames import CALL, Derived, derived, first_reason, sift
from sediment_assets.shapes.scalars import CallId, OrgId, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.fields import AttributionSource, Identity, ObservationIds, Split, Stamped, VerdictSource
from sediment_assets.tables.sessions.edit_scores import RetentionBasis
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import (
    METADATA,
    RECIPE,
    RECIPE_VERSION,
    SCHEMA_ID,
    SCHEMA_VERSION,
    SourceModel,
)
from sediment_assets.tables.training.labels import BAD_LABEL, ambiguities, consistent
from sediment_assets.tables.training.needs import ci_results

MIN_CONFIDENCE = 0.6
ABANDONED, REJECTED = pl.col("branch") == "abandoned", pl.col("branch") == "explicit_reject"
INELIGIBLE = {
    **BAD_LABEL,
    **BAD_MESSAGE,
    **UNMENDED,
    "explicit_reject": "A person refused the call, or a part of it.",
    "ci_unfinished": "A workflow on the commit has not ended, or ended without a verdict.",
    "no_eligibility_source": "It lacks the table's evidence: an accept or a kept edit if curated, a pass if verified.",
    "no_reward_signal": "Neither a decision nor a CI outcome bears on the call.",
    "below_confidence_floor": f"The label's confidence is under {MIN_CONFIDENCE}.",
}
SKIPS = INELIGIBLE | BAD_RESPONSE | {"duplicate_completion": "A more trusted attribution of the call gives its row."}

SftRecipe = Literal["sft_curated", "sft_verified"]
Confidence = Annotated[Share, about("How far the label can be trusted.")]
CIReliability = Annotated[Share | None, about("The reliability of the commit's CI verdict; null without one.")]
Eligibility = Annotated[
    Literal["explicit_accept", "edit_retention", "resolved_ci_pass"], about("The evidence that admitted the row.")
]
Basis = Annotated[RetentionBasis | None, about("What measured how much of the edit was kept; null if nothing did.")]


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
    retention_basis: Annotated[Basis, Stored.EXTRA]


class SFTSample(Shape, schema="training-rows/sft-sample/v3"):
    """One call to imitate: its request and its response."""

    prompt: Prompt
    completion: Response = about("The response to learn.")
    tools: NoTools
    metadata: Annotated[SFTMetadata, METADATA]
    verdict_source: VerdictSource


def eligibility(labels: pl.DataFrame, recipe: SftRecipe) -> pl.DataFrame:
    """Add the `eligibility_source` that admits each completion, and what CI or the recipe holds against it."""
    if recipe == "sft_curated":
        source = first_reason(explicit_accept=pl.col("branch") == "explicit_accept", edit_retention=pl.col("retained"))
    else:
        source = first_reason(resolved_ci_pass=pl.col("verdict") == "passed")
    objection = first_reason(
        pl.col("shortfall"),
        resolved_ci_failure=pl.col("any_failed"),
        ci_unfinished=source.is_null() & pl.col("unfinished") & (recipe == "sft_verified"),
        no_eligibility_source=source.is_null(),
        unreliable_ci_resolution=pl.col("suspected_flake") & (recipe == "sft_verified"),
    )
    return labels.with_columns(
        eligibility_source=source, objection=objection, recipe_id=pl.lit(recipe), label_confidence="confidence"
    )


def objections(mapping_failure: str) -> list[pl.Expr]:
    doubts = first_reason(
        no_reward_signal=pl.col("label_confidence").is_null(),
        below_confidence_floor=pl.col("label_confidence") < MIN_CONFIDENCE,
        inference_call_not_found=pl.col("prompt").is_null(),
        model_absent=pl.col("source_model").is_null(),
    )
    return [pl.col("objection"), doubts, pl.col(mapping_failure)]


@training_table(SFTSample, scope="session", order=[CALL], skips=SKIPS, mapper=Mapper)
def sft_curated(
    labels: pl.DataFrame, kept_labels: pl.DataFrame, conversations: pl.DataFrame, *, recipe: SftRecipe = "sft_curated"
) -> Derived:
    """Supervised examples: the prompt and response of each committed call that a person accepted or kept."""
    if recipe == "sft_curated":
        labels = pl.concat([labels.join(kept_labels, on=CALL, how="anti"), kept_labels], how="diagonal_relaxed")
    labels, conflicts = consistent(labels)
    candidates = eligibility(labels, recipe).join(conversations.drop("session_id"), on=CALL, how="left")
    refused = REJECTED | pl.col("partly_refused")
    standing, vetoed = sift(candidates, "completion", abandoned=ABANDONED, explicit_reject=refused)
    eligible, ineligible = sift(standing, "completion", *objections("failure"))
    ranked = eligible.sort(CALL, "confidence", "rank")
    rows, repeats = sift(ranked, "completion", duplicate_completion=~pl.col(CALL).is_last_distinct())
    return derived(rows, conflicts, vetoed, ambiguities(standing, "completion"), ineligible, repeats)


sft_verified = sft_curated.twin(
    "sft_verified",
    "Supervised examples: the prompt and response of each call whose commit passed CI.",
    needs=[ci_results],
    recipe="sft_verified",
)
