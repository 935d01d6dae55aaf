"""What CI said of each commit, over all runs and attempts."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Doubt, step, table
from sediment_assets.frames import COMMIT, Derived, derived, field_of_each, first_reason, packed, skipped
from sediment_assets.shapes.scalars import CommitSha, Id, OrgId, Repo, Sha
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Identity, Stamped, Verdict
from sediment_assets.tables.git.ci_runs import (
    IS_LOCAL,
    WORKFLOW,
    CIWorkflowResolution,
    Flake,
    NonVerdicts,
    Reliability,
    SourceOutcomes,
)
from sediment_assets.tables.git.repositories import named

CI_POLICY_DIGEST = "c3e845fa8d55cf0a7c5a0b4ad2f39c1dbfe1d237776fc825343cd6eb771035f9"
"""Names the fixed rules of CI resolution: a suspected flake has reliability 0, and any other run 1."""
SKIPS = {
    "conflicting_run_identity": "The reports of one CI run disagree on its commit, branch, workflow or result.",
    "ambiguous_workflow_verdicts": Doubt(
        "Some of the commit's CI runs passed and others failed, so it has no verdict."
    ),
    "ci_unfinished": Doubt(
        "A workflow is still running or ended without a verdict, so the commit does not count as passed."
    ),
}


def _votes(runs: pl.DataFrame, running_commits: pl.DataFrame) -> pl.DataFrame:
    """One red workflow fails a commit. A pass needs the last word of every workflow that was due to be one."""
    verdict = pl.col("verdict")
    workflow = [*COMMIT, "provider", pl.coalesce(*(pl.col(name).replace("", None) for name in WORKFLOW), "run_id")]
    ending = pl.col("ending").sort_by("ended_at", "run_id").drop_nulls().last()
    runs = runs.with_columns(
        failed=(verdict.sort_by("decided_at", "run_id").drop_nulls().last() == "failed").over(workflow),
        unfinished=(ending.eq_missing("timed_out") | (ending.is_null() & pl.col("due").any())).over(workflow),
        shaky=pl.col("suspected_flake") | (verdict.drop_nulls().n_unique().over(workflow) > 1),
    )
    failed = pl.col("failed").any().over(COMMIT)
    unfinished = pl.col("unfinished").any().over(COMMIT) | pl.col("commit_sha").is_in(
        running_commits.to_series().implode()
    )
    vote = first_reason(failed=failed, passed=(verdict == "passed") & ~unfinished)
    return runs.with_columns(vote=vote, unfinished=unfinished & ~failed)


def _upstream_votes(runs: pl.DataFrame) -> pl.DataFrame:
    """Sediment 0.6.1 counts every run alike, and passes over those without a verdict."""
    return runs.with_columns(vote="verdict", shaky="suspected_flake", unfinished=False)


class RunningCommit(Shape, schema="derived-bundle/running-commit/v1", own=True):
    """A commit with a CI run that has not ended."""

    commit_sha: Sha = about("The commit.")


@step(RunningCommit, scope="commit_sha")
def running_commits(ci_starts: pl.DataFrame, ci_outcomes: pl.DataFrame) -> Derived:
    """The commits with a run that was last seen waiting or at work."""
    running = ci_starts.join(ci_outcomes, on=["commit_sha", "run_id"], how="anti")
    return Derived(running.select("commit_sha").unique().sort("commit_sha"))


class CIResolution(Shape, schema="derived-artifacts/ci-resolution/v3"):
    """One commit, and what its CI runs say together."""

    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    verdict: Verdict
    reliability: Reliability
    suspected_flake: Flake
    workflow_resolutions: list[CIWorkflowResolution] = about("Its runs.")
    source_outcome_ids: SourceOutcomes
    verdict_outcome_ids: list[Id] = about("The outcome that decided each run, sorted.")
    non_verdict_outcome_ids: NonVerdicts
    provenance: Annotated[Stamped, Stamp("2", CI_POLICY_DIGEST)]
    repository_identity: Identity


@table(CIResolution, scope="repository", skips=SKIPS)
def ci_resolutions(
    ci_runs: pl.DataFrame, running_commits: pl.DataFrame, repositories: pl.DataFrame, upstream: Upstream
) -> Derived:
    """One row per commit that CI ran on: whether it passed or failed over all runs and attempts, if that is clear."""
    sound = ci_runs.filter(~pl.col("conflicting"))
    verdicts, outcomes = pl.col("vote").drop_nulls(), pl.col("ci_outcomes").explode()
    clear, local = verdicts.n_unique() == 1, IS_LOCAL.filter(pl.col("verdict").is_not_null())
    rows = (
        (_upstream_votes(sound) if upstream else _votes(sound, running_commits))
        .sort("provider", *(pl.col(name).fill_null("") for name in WORKFLOW), "run_id", "repository_host")
        .group_by(COMMIT)
        .agg(
            pl.col("source_outcome_ids", "non_verdict_outcome_ids").explode().sort(),
            verdict=pl.when(clear).then(verdicts.first()),
            verdict_source=pl.when(clear).then(first_reason(local=local.all(), both=local.any(), ci=clear)),
            reliability=pl.when(clear).then((~pl.col("shaky").any()).cast(pl.Float64)),
            ambiguous=verdicts.n_unique() > 1,
            unfinished=pl.any("unfinished"),
            suspected_flake=pl.col("shaky").any(),
            workflow_resolutions=packed(CIWorkflowResolution),
            verdict_outcome_ids=pl.col("verdict_outcome_id").drop_nulls().sort(),
            ci_outcomes=outcomes.sort_by(outcomes.struct["outcome_id"]),
        )
        .with_columns(any_failed=field_of_each("workflow_resolutions", "verdict").list.contains("failed"))
    )
    first_outcome = pl.col("source_outcome_ids").list.first()
    return derived(
        named(rows, repositories).sort(COMMIT),
        skipped(ci_runs.filter("conflicting"), "run", "conflicting_run_identity", fact_id=first_outcome),
        skipped(rows.filter("ambiguous"), "commit", "ambiguous_workflow_verdicts"),
        skipped(rows.filter("unfinished"), "commit", "ci_unfinished"),
    )
