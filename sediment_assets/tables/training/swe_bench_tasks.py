"""The tasks that passed CI, under SWE-bench's field names."""

from dataclasses import replace
from typing import Annotated, Literal

from sediment_assets.shapes.plain import with_plain_columns
from sediment_assets.shapes.scalars import Repo
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split
from sediment_assets.tables.training.fields import METADATA, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.rlvr import (
    InstanceId,
    Recipe,
    RecipeVersion,
    Resolution,
    RolloutStamp,
    Verifier,
    VerifierResults,
)
from sediment_assets.tables.training.rlvr_tasks import BaseCommit, Patch, Problem, rlvr_tasks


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


swe_bench_tasks = replace(
    rlvr_tasks.twin(
        "swe_bench_tasks",
        "One task per session whose last commit passed CI, under SWE-bench's field names.",
        with_plain_columns(SWEBenchTaskRow),
        passing_only=True,
    ),
    skips={**rlvr_tasks.skips, "failed_reference_patch": "CI failed on the session's last commit."},
)
