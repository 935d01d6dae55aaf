"""The verified tasks, and other sessions that passed CI, under SWE-bench's field names."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import Upstream, Verifiers
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.suites import Recipe as Commands
from sediment_assets.frames import Derived, derived, sift
from sediment_assets.shapes.scalars import Content, Repo
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split, VerdictSource
from sediment_assets.tables.outcomes.rollout_commits import with_verification
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.tables.training.needs import ci_results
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
from sediment_assets.tables.training.verified_tasks import UNSAFE_IN_ID

SKIPS = {
    **rlvr_tasks.skips,
    "failed_reference_patch": "CI failed on the session's last commit.",
    "has_verified_task": "The session's work is in the table as the task of one of its commits.",
}
_IS_TASK = pl.col("test_patch").is_not_null()
ORDER = [_IS_TASK, *(pl.when(_IS_TASK).then(name) for name in ("repository", "observed_at")), pl.col("name")]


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
    """A verified task, or a session whose commits passed CI, under SWE-bench's field names."""

    instance_id: InstanceId
    repo: Repo
    base_commit: BaseCommit
    problem_statement: Problem
    patch: Patch
    metadata: Annotated[SWEBenchMetadata, METADATA]
    verdict_source: VerdictSource
    test_patch: Annotated[Content | None, Stored.EXTRA] = about("A verified task's test patch; else null.")
    FAIL_TO_PASS: Annotated[list[Content] | None, Stored.EXTRA] = about("Its tests that the patch makes pass.")
    PASS_TO_PASS: Annotated[list[Content] | None, Stored.EXTRA] = about("Those that pass before and after.")
    recipe: Annotated[Commands | None, Stored.EXTRA] = about("The commands that ran them.")


@training_table(
    SWEBenchTaskRow, scope="session", order=ORDER, key=["name"], skips=SKIPS, patches=True, needs=[ci_results]
)
def swe_bench_tasks(
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    repositories: pl.DataFrame,
    session_patches: pl.DataFrame,
    passed_tasks: pl.DataFrame,
    verifiers: Verifiers,
    messages: Messages,
    upstream: Upstream,
) -> Derived:
    """Each verified task, and each other session whose last commit passed CI, under SWE-bench's field names."""
    evidence = (rollouts, rollout_commits, session_standings, repositories, session_patches, verifiers)
    sessions, unfit = rlvr_tasks(*evidence, messages, upstream, passing_only=True)
    covered = pl.col("session_id").is_in(passed_tasks["session_id"].implode())
    sessions, replaced = sift(sessions, "session", has_verified_task=covered)
    if not upstream:
        sessions = sessions.with_columns(pl.col("instance_id").str.replace_all(UNSAFE_IN_ID, "-"))
    tasks = with_verification(passed_tasks.drop("inference_call_ids"), verifiers).with_columns(
        name="instance_id",
        patch="reference_patch",
        reward_source=pl.lit("resolved_ci_pass"),
    )
    rows = pl.concat([sessions.drop("org_id").with_columns(name="session_id"), tasks], how="diagonal")
    return derived(rows.sort(ORDER), unfit, replaced)
