"""What CI said of each commit, over all runs and attempts."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step, table
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.facts.repositories import located
from sediment_assets.frames import COMMIT, Derived, derived, field_of_each, first_reason, packed, skipped
from sediment_assets.shapes.scalars import (
    CIProvider,
    CommitSha,
    Id,
    OrgId,
    Repo,
    Sha,
    Share,
    WorkflowName,
    WorkflowPath,
)
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Identity, Stamped, Verdict
from sediment_assets.tables.git.repositories import named

CI_POLICY_DIGEST = "c3e845fa8d55cf0a7c5a0b4ad2f39c1dbfe1d237776fc825343cd6eb771035f9"
"""Names the fixed rules of CI resolution: a suspected flake has reliability 0, and any other run 1."""
Reliability = Annotated[Share | None, about("0 for a suspected flake, else 1.")]
Flake = Annotated[bool, about("Whether attempts of one run both passed and failed.")]
SourceOutcomes = Annotated[list[Id], about("All the outcomes that were read, sorted.")]
NonVerdicts = Annotated[list[Id], about("Those that neither passed nor failed, sorted.")]


class CIWorkflowResolution(Shape, schema="derived-artifacts/ci-workflow-resolution/v3"):
    """One CI run, over all its attempts."""

    provider: CIProvider = about("The CI system.")
    run_id: Id = about("Its id for the run.")
    workflow_id: Id | None = about("Its id for the workflow, if known.")
    workflow_name: WorkflowName
    workflow_path: WorkflowPath
    branch: str = about("The branch that was tested.")
    verdict: Verdict
    reliability: Reliability
    suspected_flake: Flake
    source_outcome_ids: SourceOutcomes
    verdict_outcome_id: Id | None = about("The last attempt that passed or failed.")
    non_verdict_outcome_ids: NonVerdicts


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


class RunningCommit(Shape, schema="derived-bundle/running-commit/v1", own=True):
    """A commit with a CI run that has not ended."""

    commit_sha: Sha = about("The commit.")


RUN = ["provider", "repository_provider", "repository_host", "run_id"]
WORKFLOW = ["workflow_id", "workflow_path", "workflow_name"]
NOT_DUE = ["skipped", "neutral"]
"""How a workflow ends that had nothing to check in a commit."""


def _runs(outcomes: pl.DataFrame) -> pl.DataFrame:
    decisive = pl.col("result").is_in(["passed", "failed"])
    stated = {name: pl.col(name).filter(pl.col(name) != "") for name in WORKFLOW}
    attempts = pl.col("run_attempt").n_unique()
    runs = (
        outcomes.sort(pl.col("run_attempt").fill_null(0), "outcome_id")
        .group_by(RUN)
        .agg(
            pl.col(*COMMIT, "branch").first(),
            *(values.first() for values in stated.values()),
            declined=pl.col("repository").is_null().any(),
            conflicting=pl.any_horizontal(
                *(values.n_unique() > 1 for values in stated.values()),
                pl.struct(*COMMIT, "branch").n_unique() > 1,
                pl.struct("run_attempt", "result").n_unique() > attempts,
            ),
            verdict=pl.col("result").filter(decisive).last(),
            verdict_outcome_id=pl.col("outcome_id").filter(decisive).last(),
            decided_at=pl.col("captured_at").filter(decisive).last(),
            ending=pl.col("result").filter(decisive | (pl.col("result") == "timed_out")).last(),
            ended_at=pl.max("captured_at"),
            due=~pl.col("result").last().is_in(NOT_DUE),
            suspected_flake=pl.col("result").filter(decisive).n_unique() > 1,
            source_outcome_ids=pl.col("outcome_id").sort(),
            non_verdict_outcome_ids=pl.col("outcome_id").filter(~decisive).sort(),
            ci_outcomes=packed(CIOutcome),
        )
    )
    reliability = (~pl.col("suspected_flake")).cast(pl.Float64)
    return runs.filter(~pl.col("declined")).with_columns(pl.col("workflow_name").fill_null(""), reliability=reliability)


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


@step(RunningCommit, scope="org")
def running_commits(ci_starts: pl.DataFrame, ci_outcomes: pl.DataFrame) -> Derived:
    """The commits with a run that was last seen waiting or at work."""
    running = ci_starts.join(ci_outcomes, on=["commit_sha", "run_id"], how="anti")
    return Derived(running.select("commit_sha").unique().sort("commit_sha"))


@table(CIResolution, scope="org")
def ci_resolutions(
    ci_outcomes: pl.DataFrame,
    running_commits: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repositories: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """One row per commit, with its verdict if it has one. `ci_outcomes` holds the outcomes behind it."""
    runs = _runs(located(ci_outcomes, "ci_outcomes", repository_evidence))
    sound = runs.filter(~pl.col("conflicting"))
    verdicts, outcomes = pl.col("vote").drop_nulls(), pl.col("ci_outcomes").explode()
    clear = verdicts.n_unique() == 1
    rows = (
        (_upstream_votes(sound) if upstream else _votes(sound, running_commits))
        .sort("provider", *(pl.col(name).fill_null("") for name in WORKFLOW), "run_id", "repository_host")
        .group_by(COMMIT)
        .agg(
            pl.col("source_outcome_ids", "non_verdict_outcome_ids").explode().sort(),
            verdict=pl.when(clear).then(verdicts.first()),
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
        skipped(runs.filter("conflicting"), "run", "conflicting_run_identity", fact_id=first_outcome),
        skipped(rows.filter("ambiguous"), "commit", "ambiguous_workflow_verdicts"),
        skipped(rows.filter("unfinished"), "commit", "ci_unfinished"),
    )
