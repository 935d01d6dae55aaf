"""The CI verdict that rewards each session."""

from typing import Literal

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Doubt, step
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.frames import COMMIT, EDGE, Derived, attach, first_reason, skipped
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import CommitId, RepositoryIdentity, Verdict
from sediment_assets.tables.git.ci_resolutions import CIResolution

AMBIGUOUS = {"ambiguous_workflow_verdicts": Doubt("One workflow passed on the commit and another failed.")}
_resolution = pl.struct(name for name in CIResolution.model_fields if name not in ("org_id", "provenance"))


def _deciding(commits: pl.DataFrame) -> pl.Expr:
    """A session's last commit, and never an earlier one. Of several repositories that have CI, the worst decides."""
    work, badness = (
        ["session_id", "repository"],
        pl.col("verdict").replace_strict({"passed": 0, "failed": 2}, default=1),
    )
    tested = commits.with_row_index().filter(pl.col("ci_resolution").is_not_null().any().over(work))
    worst = tested.unique(work, keep="last").sort(badness, "index").unique("session_id", keep="last")
    return pl.int_range(pl.len(), dtype=pl.UInt32).is_in(worst["index"].implode())


class RolloutCommit(CommitId):
    session_id: str
    repo: str
    repository_identity: RepositoryIdentity | None
    verdict: Verdict
    verdict_source: str | None
    ambiguous: bool | None
    ci_resolution: CIResolution | None
    verifier_results: list[CIOutcome]
    session_commit_observation_ids: list[str]
    selected: bool
    reward: float | None
    reward_source: Literal["resolved_ci_pass", "resolved_ci_fail"] | None


@step(RolloutCommit, scope="session", via={"ci_resolutions": BY_COMMIT})
def rollout_commits(
    rollouts: pl.DataFrame, ci_resolutions: pl.DataFrame, repository_evidence: pl.DataFrame, upstream: Upstream
) -> Derived:
    """Each session's commits, in order, with their `ci_resolution`. The one that gives its verdict is `selected`."""
    keys = repository_evidence.filter(source_table="session_commit_observations")
    observed = rollouts["session_commit_observations"].explode().struct.unnest()
    edges = observed.join(keys.select("repository", observation_id="source_fact_id"), on="observation_id")
    resolutions = ci_resolutions.select(
        *COMMIT, "verdict", "verdict_source", "ambiguous", ci_resolution=_resolution, verifier_results="ci_outcomes"
    )
    rows = attach(rollouts.select("session_id", "commits").explode("commits").unnest("commits"), resolutions, COMMIT)
    rows = attach(rows, edges.group_by(EDGE).agg(session_commit_observation_ids=pl.col("observation_id").sort()), EDGE)
    verdict = pl.col("verdict")
    last_judged = pl.struct("session_id", verdict.is_null()).is_last_distinct()
    return Derived(
        rows.with_columns(
            selected=verdict.is_not_null() & (last_judged if upstream else _deciding(rows)),
            reward=(verdict == "passed").cast(pl.Float64),
            reward_source=first_reason(resolved_ci_pass=verdict == "passed", resolved_ci_fail=verdict == "failed"),
        )
    )


def with_verdict(rollouts: pl.DataFrame, rollout_commits: pl.DataFrame) -> pl.DataFrame:
    """Each session, with the columns of its selected commit, if it has one."""
    return attach(rollouts, rollout_commits.filter("selected"), "session_id")


def with_verification(rows: pl.DataFrame, verifiers: pl.DataFrame) -> pl.DataFrame:
    return attach(rows, verifiers.select("repo", verification=pl.struct("verification_command")), "repo")


def ambiguous_commits(rollout_commits: pl.DataFrame) -> pl.DataFrame:
    return skipped(rollout_commits.filter("ambiguous"), "commit", "ambiguous_workflow_verdicts")
