"""The verified tasks with CI's word on their commits, as `swe_bench_tasks` and bundles hold them."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, EDGE, Derived, attach, sift
from sediment_assets.shapes.scalars import Content, Id, Repo, SessionId, Sha, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Split
from sediment_assets.tables.git.ci_resolutions import CIResolution
from sediment_assets.tables.training.rlvr import InstanceId, Resolution, VerifierResults
from sediment_assets.tables.training.verified_tasks import Commands, FailToPass, PassToPass, TestPatch

SKIPS = {"ci_not_passed": "The task's commit has no verdict of CI, or a failure, so it is not in swe_bench_tasks."}


class PassedTask(Shape, schema="derived-bundle/passed-task/v1", own=True):
    """A row of verified_tasks whose commit passed CI, be that only the local run."""

    instance_id: InstanceId
    repository: Id = about("Its repository's key.")
    repo: Repo
    repository_identity: Identity
    base_commit: Sha = about("The commit's parent.")
    problem_statement: Content = about("The task's statement.")
    reference_patch: Content = about("Its patch.")
    test_patch: TestPatch
    FAIL_TO_PASS: FailToPass
    PASS_TO_PASS: PassToPass
    recipe: Commands
    session_id: SessionId | None = about("The session that wrote most of it, if any did.")
    inference_call_ids: list[Id] = about("The calls that were first sent the person's words, sorted.")
    observed_at: Time = about("The commit's time.")
    split: Split
    attribution_source: LinkSource
    session_commit_observation_ids: ObservationIds
    verdict_source: str = about("Who gave the verdict: `ci`, `local` or `both`.")
    verifier_results: VerifierResults
    ci_resolution: Resolution


@step(PassedTask, scope="repository", skips=SKIPS)
def passed_tasks(
    verified_tasks: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    task_asks: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """Each verified task whose commit passed CI, with that evidence. Sediment 0.6.1 has none."""
    resolution = pl.struct(name for name in CIResolution.model_fields if name not in ("org_id", "provenance"))
    judged = ci_resolutions.select(
        *COMMIT, "verdict", "verdict_source", ci_resolution=resolution, verifier_results="ci_outcomes"
    )
    rows = attach(verified_tasks.clear() if upstream else verified_tasks, judged, COMMIT)
    rows = attach(rows, task_asks.select(*EDGE, "session_commit_observation_ids"), EDGE)
    rows = attach(rows, noted_sessions.with_columns(attribution_source=pl.lit("git_notes")), EDGE).with_columns(
        pl.col("attribution_source").fill_null("jaccard"),
        instance_id="task_id",
        problem_statement="statement",
        reference_patch="patch",
    )
    return sift(rows, "commit", ci_not_passed=pl.col("verdict").ne_missing("passed"))
