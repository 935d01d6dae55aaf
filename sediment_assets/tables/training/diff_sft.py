"""Committed patches to imitate."""

import json
from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.shapes import Exact, Flags, NoTools, Prompt, Response
from sediment_assets.chat.strict import Mapper
from sediment_assets.engine.services import Upstream
from sediment_assets.frames import CALL, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import CallId, CommitSha, Id, OrgId, Repo, SessionId
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.fields import AttributionSource, Identity, ObservationIds, Split, Stamped, VerdictSource
from sediment_assets.tables.git.diffs import SECTION_SKIPS, patch_fault
from sediment_assets.tables.training.call_patches import PATCH, SHARERS, eligible_patches, unread_files
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import (
    METADATA,
    RECIPE,
    RECIPE_VERSION,
    SCHEMA_ID,
    SCHEMA_VERSION,
    SourceModel,
)
from sediment_assets.tables.training.needs import ci_results
from sediment_assets.tables.training.sft import (
    INELIGIBLE,
    Basis,
    CIReliability,
    Confidence,
    Eligibility,
    SftRecipe,
)

ORDER = [CALL, "commit_sha", "repository"]
SKIPS = {
    **INELIGIBLE,
    **SECTION_SKIPS,
    "repo_mismatch": "The attributions of the patch's files name different repositories.",
    "split_mismatch": "The attributions of the patch's files are on different sides of the holdout.",
    "eligibility_source_mismatch": "The patch's files were admitted on different evidence.",
    "mirror_absent": "The repository has no mirror to read the patch from.",
    "file_diff_unavailable": "The commit gives no text patch for one of the files that the call wrote.",
    "repeated_work": "The patch of another commit holds the same work of the call, as after a rebase or a squash.",
}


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
    retention_basis: Annotated[Basis, Stored.EXTRA]


class DiffSFTSample(Shape, schema="training-rows/diff-sft-sample/v3"):
    """One call's request, answered by what one commit did to the files that the call wrote."""

    prompt: Prompt
    completion: Response = about("One assistant message that holds the patch.")
    tools: NoTools
    metadata: Annotated[DiffSFTMetadata, METADATA]
    verdict_source: VerdictSource


def _once(rows: pl.DataFrame) -> Derived:
    """Of the patches that hold one call's work on a file, keep the one with most files, and then the earliest."""
    ranked = rows.select(*PATCH, "paths", "place")
    files = ranked.sort(pl.col("paths").list.len(), "place", "repository", descending=[True, False, False])
    repeated = ~pl.struct(CALL, "paths").is_first_distinct()
    marks = files.explode("paths").with_columns(repeats=repeated).group_by(PATCH).agg(pl.col("repeats").any())
    return sift(rows.join(marks, on=PATCH), "patch", repeated_work=pl.col("repeats"))


@training_table(
    DiffSFTSample,
    scope="session",
    via={"unread_commits": SHARERS},
    order=ORDER,
    key=[CALL, "commit_sha"],
    skips=SKIPS,
    patches=True,
    mapper=Mapper,
)
def diff_sft_curated(
    labels: pl.DataFrame,
    conversations: pl.DataFrame,
    repositories: pl.DataFrame,
    call_patches: pl.DataFrame,
    unread_commits: pl.DataFrame,
    upstream: Upstream,
    *,
    recipe: SftRecipe = "sft_curated",
) -> Derived:
    """Supervised examples: the prompt of each accepted or kept call, answered by its commit's patch of its files."""
    eligible, ineligible = eligible_patches(labels, conversations, repositories, recipe)
    rows, unreadable = sift(
        attach(eligible, call_patches.drop("session_id", "recipes", "unread"), PATCH),
        "patch",
        commit_diff_unavailable=pl.col("changes").is_null(),
        empty_patch=pl.col("changes") == 0,
        file_diff_unavailable=pl.col("found").fill_null(0) < pl.col("paths").list.len(),
    )
    rows, faulty = sift(rows, "patch", patch_fault(pl.col("patch"), upstream))
    rows, repeats = Derived(rows) if upstream else _once(rows)
    answers = [[json.dumps({"role": "assistant", "content": unescape(patch)})] for patch in rows["patch"]]
    rows = rows.with_columns(completion=pl.Series(answers, dtype=pl.List(pl.String))).drop("paths", "place")
    return derived(
        rows.sort(ORDER), ineligible, unread_files(unread_commits, eligible, recipe), unreadable, faulty, repeats
    )


diff_sft_verified = diff_sft_curated.twin(
    "diff_sft_verified",
    "Supervised examples: the prompt of each call whose commit passed CI, answered by the commit's patch of its files.",
    needs=[ci_results],
    recipe="sft_verified",
)
