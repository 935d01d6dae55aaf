"""What each CI run said, over all its attempts."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.facts.repositories import located
from sediment_assets.facts.suites import LOCAL_WORKFLOW
from sediment_assets.frames import COMMIT, packed
from sediment_assets.shapes.scalars import CIProvider, Id, Share, Time, WorkflowName, WorkflowPath
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import CommitId, Verdict

RUN = ["provider", "repository_provider", "repository_host", "run_id"]
WORKFLOW = ["workflow_id", "workflow_path", "workflow_name"]
NOT_DUE = ["skipped", "neutral"]
"""How a workflow ends that had nothing to check in a commit."""
IS_LOCAL = pl.col("workflow_id").eq_missing(LOCAL_WORKFLOW)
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


class CIRun(CommitId, CIWorkflowResolution):
    repository_host: str | None
    conflicting: bool
    decided_at: Time | None
    ending: Literal["passed", "failed", "timed_out"] | None
    ended_at: Time
    due: bool
    ci_outcomes: list[CIOutcome]


@step(CIRun, scope="run_id")
def ci_runs(ci_outcomes: pl.DataFrame, repository_evidence: pl.DataFrame) -> pl.DataFrame:
    """Each run of a known repository, with its last verdict, and whether its outcomes are `conflicting`.

    A local run's last attempt withdraws the others, and one without a verdict keeps no other workflow waiting.
    """
    decisive = pl.col("result").is_in(["passed", "failed"])
    stated = {name: pl.col(name).filter(pl.col(name) != "") for name in WORKFLOW}
    attempts = pl.col("run_attempt").n_unique()
    runs = (
        located(ci_outcomes, "ci_outcomes", repository_evidence)
        .sort(pl.col("run_attempt").fill_null(0), "outcome_id")
        .filter(~IS_LOCAL | pl.struct(RUN).is_last_distinct())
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
            ending=pl.col("result").filter(decisive | ((pl.col("result") == "timed_out") & ~IS_LOCAL)).last(),
            ended_at=pl.max("captured_at"),
            due=~pl.col("result").last().is_in(NOT_DUE) & ~IS_LOCAL.last(),
            suspected_flake=pl.col("result").filter(decisive).n_unique() > 1,
            source_outcome_ids=pl.col("outcome_id").sort(),
            non_verdict_outcome_ids=pl.col("outcome_id").filter(~decisive).sort(),
            ci_outcomes=packed(CIOutcome),
        )
    )
    reliability = (~pl.col("suspected_flake")).cast(pl.Float64)
    known = runs.filter(~pl.col("declined")).sort(RUN)
    return known.with_columns(pl.col("workflow_name").fill_null(""), reliability=reliability)
