"""The changes that turned a workflow from red to green."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.services import History, Memo, Upstream
from sediment_assets.engine.table import Otherwise, step, table
from sediment_assets.frames import COMMIT, EDGE, Derived, attach, derived, first_reason, packed, sift, skipped
from sediment_assets.shapes.scalars import (
    CallId,
    Content,
    Id,
    OrgId,
    Repo,
    SessionId,
    Sha,
    WorkflowName,
    WorkflowPath,
)
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import AttributionSource, CommitId, Identity, ObservationIds, Stamped
from sediment_assets.tables.git.diffs import RANGE, range_patches
from sediment_assets.tables.git.graph import Graphs
from sediment_assets.tables.git.repositories import named

MAX_CHANGED_LINES = 200
STREAM = ["repository", "branch", "provider", "workflow"]
UNFIT_RUN = {
    "unreliable_ci_resolution": "Attempts of the run both passed and failed, so it may be a flake.",
    "workflow_identity_absent": "The run names neither its workflow's id nor its path.",
    "still_broken": "The commit broke no test in a local run, but those that an earlier one broke do not all pass.",
}
UNFIT_PAIR = {
    "mirror_absent": "The repository has no mirror to read the patch from.",
    "same_commit": "The workflow passed on the very commit on which it had failed.",
    "ancestry_check_failed": "The mirror lacks the failing or the passing commit.",
    "not_ancestor": "The passing commit does not descend from the failing one.",
    "diff_unavailable": "Git cannot give the whole patch between the two commits.",
    "diff_oversized": f"The patch adds and removes more than {MAX_CHANGED_LINES} lines.",
}


class RecoveryAttributionEvidence(Shape, schema="derived-artifacts/recovery-attribution-evidence/v1"):
    """How a call is tied to one of a recovery's two commits."""

    inference_call_id: CallId
    session_id: SessionId
    attribution_sources: list[AttributionSource] = about("The sources of its attributions there, sorted.")
    session_commit_observation_ids: ObservationIds


FailedEvidence = Annotated[list[RecoveryAttributionEvidence], about("How each call is tied to the failing commit.")]
FixedEvidence = Annotated[list[RecoveryAttributionEvidence], about("How each call is tied to the passing commit.")]


class OfOrg(Shape):
    org_id: OrgId


class Recovery(Shape):
    repo: Repo
    branch: str = about("The branch that was tested.")
    workflow_name: WorkflowName
    workflow_path: WorkflowPath
    failed_commit_sha: Sha = about("The commit on which the workflow failed.")
    fixed_commit_sha: Sha = about("The descendant on which it next passed.")
    failed_outcome_id: Id = about("The failure.")
    fixed_outcome_id: Id = about("The pass.")
    recovery_diff: Content = about("The patch from the one commit to the other.")
    failed_inference_call_ids: list[Id] = about("The calls that won a file of the failing commit, sorted.")
    fixed_inference_call_ids: list[Id] = about("Those that won a file of the passing commit.")
    provenance: Annotated[Stamped, Stamp("5", digest=None)]


# Pydantic puts the fields of the last base first.
class RecoverySample(Recovery, OfOrg, schema="derived-artifacts/recovery-sample/v3"):
    """A change that turned a workflow from red to green."""

    failed_attribution_evidence: FailedEvidence
    fixed_attribution_evidence: FixedEvidence
    repository_identity: Identity


def changed_lines(patch: str) -> int:
    count, in_hunks = 0, False
    for line in patch.splitlines():
        in_hunks = line.startswith("@@") or (in_hunks and not line.startswith("diff --git"))
        count += in_hunks and line.startswith(("+", "-"))
    return count


def workflow_runs(ci_resolutions: pl.DataFrame) -> pl.DataFrame:
    """Each run, with its commit."""
    return (
        ci_resolutions.select(*COMMIT, "workflow_resolutions")
        .explode("workflow_resolutions")
        .unnest(pl.selectors.last())
    )


class StreamRun(CommitId):
    branch: str
    provider: str
    workflow: str
    verdict: Literal["passed", "failed"]
    outcome_id: str
    workflow_name: str
    workflow_path: str | None
    mirrored: bool


def _mending(rows: pl.DataFrame, verifications: pl.DataFrame) -> Derived:
    """A local pass says only that nothing more broke. It ends a failure once the tests that were broken pass."""
    tests = verifications.select("broken", "passing", outcome_id="verification_id")
    broken = pl.when(verdict="failed").then("broken").forward_fill().over(STREAM)
    rows = rows.join(tests, on="outcome_id", how="left", maintain_order="left").with_columns(broken)
    passed = pl.col("verdict") == "passed"
    unmended = passed & (pl.col("broken").list.set_difference("passing").list.len() > 0).fill_null(False)
    episode = (~passed).cum_sum().over(STREAM)
    rows = rows.with_columns(unmended=unmended, episode=episode, fact_id="outcome_id")
    return sift(rows, "run", still_broken=(pl.col("unmended") | ~passed).cum_min().over(*STREAM, "episode") & passed)


@step(StreamRun, scope="repository", skips=UNFIT_RUN)
def ci_streams(
    ci_resolutions: pl.DataFrame,
    verifications: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """The reliable verdicts of each workflow on each branch, in the order of their commits, and then of capture."""
    decided = ci_resolutions.drop_nulls("verdict") if upstream else ci_resolutions
    workflow = pl.coalesce("id " + pl.col("workflow_id"), "path " + pl.col("workflow_path"))
    runs, unfit = sift(
        workflow_runs(decided).drop_nulls("verdict").with_columns(workflow=workflow, fact_id="verdict_outcome_id"),
        "run",
        unreliable_ci_resolution=pl.col("suspected_flake"),
        workflow_identity_absent=pl.col("workflow").is_null(),
    )
    stated = ["outcome_id", "captured_at", "workflow_name", "workflow_path"]
    outcomes = decided.select(pl.col("ci_outcomes").explode().struct.field(stated))
    rows = runs.select(*STREAM, "commit_sha", "verdict", outcome_id="fact_id").join(outcomes, on="outcome_id")
    rows = rows.join(repositories.select("repository", "mirrored"), on="repository")
    rows = rows.sort(*STREAM, "captured_at", "outcome_id")
    if not upstream:  # a slow run ends after that of the next commit
        rows = attach(rows, commits.select(*COMMIT, "place"), COMMIT)
        rows = rows.sort(*STREAM, pl.col("place").forward_fill().over(STREAM), maintain_order=True).drop("place")
    return derived(*_mending(rows, verifications), unfit)


def _candidates(ci_streams: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """Each failure that a pass follows, and whether the one commit `leads` to the other, if the mirror has both."""
    runs = attach(ci_streams, commits.select(*COMMIT, base="target"), COMMIT)
    following = {"fixed_commit_sha": "commit_sha", "fixed_outcome_id": "outcome_id", "head": "base", "next": "verdict"}
    pairs = runs.with_columns(
        **{name: pl.col(column).shift(-1).over(STREAM) for name, column in following.items()},
        failed_commit_sha="commit_sha",
        failed_outcome_id="outcome_id",
        fact_id="outcome_id",
    ).filter(verdict="failed", next="passed")
    graphs = Graphs(commits)
    leads = [base and head and graphs[key].is_ancestor(base, head) for key, base, head in pairs.select(RANGE).rows()]
    return pairs.with_columns(leads=pl.Series(leads, dtype=pl.Boolean))


def _with_calls(pairs: pl.DataFrame, attributions: pl.DataFrame, observed_commits: pl.DataFrame) -> pl.DataFrame:
    for side in ("failed", "fixed"):
        on = ["repository", f"{side}_commit_sha"]
        wins = attributions.join(pairs, left_on=COMMIT, right_on=on, how="semi")
        calls = wins.group_by(*COMMIT, "inference_call_id", "session_id").agg(
            attribution_sources=pl.col("attribution_source").unique().sort()
        )
        calls = attach(calls, observed_commits, EDGE).sort("inference_call_id")
        listed = calls.group_by("repository", pl.col("commit_sha").alias(on[1])).agg(
            pl.col("inference_call_id").alias(f"{side}_inference_call_ids"),
            packed(RecoveryAttributionEvidence).alias(f"{side}_attribution_evidence"),
        )
        pairs = attach(pairs, listed, on)
    return pairs


NO_RECOVERY = Otherwise("no_recovery", "No workflow went from red to green at a commit of the call.", "attributions")


@table(RecoverySample, scope="repository", skips=UNFIT_PAIR, otherwise=[NO_RECOVERY])
def recovery_samples(
    ci_streams: pl.DataFrame,
    attributions: pl.DataFrame,
    observed_commits: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    history: History,
    memo: Memo,
) -> Derived:
    """One row per CI failure that the workflow's next run mended, with the patch between and the calls behind both."""
    related, unrelated = sift(
        _candidates(ci_streams, commits),
        "pair",
        mirror_absent=~pl.col("mirrored"),
        same_commit=pl.col("failed_commit_sha") == pl.col("fixed_commit_sha"),
        ancestry_check_failed=pl.col("leads").is_null(),
        not_ancestor=~pl.col("leads"),
    )
    patched = attach(related, range_patches(related, history, memo), RANGE).rename({"patch": "recovery_diff"})
    size = pl.col("changed_lines")
    judged = patched.with_columns(changed_lines=pl.col("recovery_diff").map_elements(changed_lines, pl.Int64))
    judged = judged.with_columns(first_reason(diff_unavailable=size.is_null(), diff_oversized=size > MAX_CHANGED_LINES))
    rows = _with_calls(judged.filter(pl.col("reason").is_null()), attributions, observed_commits)
    return derived(
        named(rows.drop("reason", "fact_id"), repositories),
        unrelated,
        skipped(judged, "pair", detail=size.cast(pl.String)),
    )
