"""Which merged pull request holds each attributed commit."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import Doubt, Otherwise, table
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, derived, first_reason, skipped
from sediment_assets.shapes.scalars import CallId, Id, Ordinal, OrgId, Repo, SessionId, Sha, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Stamped

SourceCommit = Annotated[Sha, about("The commit in which the call won the file.")]
SourcePath = Annotated[str, about("The file, as that commit names it.")]
Similarity = Annotated[Share, about("The attribution's score.")]
MergeBasis = Annotated[Literal["forge", "history"], about("What ties the commit to its pull request.")]

MERGE = Stamp("3", digest=None)
SKIPS = {
    "session_commit_unobserved": "Neither an observation nor an edit ties the session to the commit.",
    "ancestry_check_failed": Doubt("The mirrors cannot tell which merged pull request holds the commit."),
    "attribution_without_merge": Doubt("No merged pull request holds the commit."),
    "ambiguous_pr_membership": Doubt("Several merged pull requests hold the commit."),
}
REASONS = {
    "ancestry_unresolved": "ancestry_check_failed",
    "without_merge": "attribution_without_merge",
    "ambiguous": "ambiguous_pr_membership",
}
_HOLDER = ["pr_number", "merge_id", "ends"]
_ORDER = [*FILE, CALL]


def _in_history(files: pl.DataFrame, commit_pulls: pl.DataFrame) -> pl.DataFrame:
    """Add the landed pull requests that hold each file's commit, or whose squash carries its edits."""
    found = commit_pulls.filter("landed").group_by(COMMIT).agg(pl.first(*_HOLDER), holders=pl.len().cast(pl.Int64))
    return attach(files, found, COMMIT).with_columns(pl.col("holders").fill_null(0), basis=pl.lit("history"))


class MergeMembershipOutcome(Shape, schema="derived-artifacts/merge-membership-outcome/v3"):
    """Which merged pull request holds an attributed file."""

    org_id: OrgId
    repo: Repo
    inference_call_id: CallId
    session_id: SessionId
    source_commit_sha: SourceCommit
    source_file_path: SourcePath
    attribution_source: LinkSource
    attribution_similarity_score: Similarity
    status: Literal["joined", "without_merge", "ambiguous", "ancestry_unresolved"] = about(
        "Whether one merge holds the commit, none does, several do, or the mirrors cannot tell."
    )
    pr_number: Ordinal | None = about("The pull request; null unless joined.")
    merge_id: Id | None = about("Its merge, or `history:` and its number; null unless joined.")
    provenance: Annotated[Stamped, MERGE]
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity
    basis: Annotated[MergeBasis, Stored.EXTRA]


REPEATED = Otherwise("repeated_edit", "The call won files only in merges, squashes or copies.", "attributions")


@table(
    MergeMembershipOutcome,
    scope="session",
    via={"merged_commits": BY_COMMIT, "commit_pulls": BY_COMMIT},
    order=_ORDER,
    skips=SKIPS,
    otherwise=[REPEATED],
)
def merge_memberships(
    attributions: pl.DataFrame,
    observed_commits: pl.DataFrame,
    merged_commits: pl.DataFrame,
    commit_pulls: pl.DataFrame,
    milestones: pl.DataFrame,
) -> Derived:
    """One row per attributed file: the merged pull request that holds its commit, or why there is none.

    It covers the attributions whose session was observed on their commit, and those that were matched by an edit.
    History answers for the commits that the forge's merges do not.
    """
    held = pl.col("holders")
    status = first_reason(
        ancestry_unresolved=held.is_null(), without_merge=held == 0, ambiguous=held > 1, joined=held == 1
    )
    observed = attributions.join(observed_commits, on=EDGE, how="semi")
    rows = attach(observed, merged_commits, COMMIT).with_columns(basis=pl.lit("forge"))
    # Merges, squashes and copies repeat the files of an edit's first commit.
    edited = attributions.filter(matched_by="edit").join(milestones, on=[CALL, *FILE], how="semi")
    traced = _in_history(edited.join(rows.filter(held.ne_missing(0)), on=FILE, how="anti"), commit_pulls)
    rows = pl.concat([rows.join(traced, on=FILE, how="anti"), traced], how="diagonal").with_columns(
        pl.when(held == 1).then(pl.col(_HOLDER)),
        status=status,
        source_commit_sha="commit_sha",
        source_file_path="file_path",
        attribution_similarity_score="similarity_score",
    )
    rows = attach(rows, observed_commits, EDGE)
    unobserved = (
        attributions.filter(matched_by="tokens").select(EDGE).unique().join(observed_commits, on=EDGE, how="anti")
    )
    return derived(
        rows.drop("holders").sort(_ORDER),
        skipped(rows.with_columns(reason=pl.col("status").replace_strict(REASONS, default=None)), "attribution"),
        skipped(unobserved, "session_commit", "session_commit_unobserved"),
    )
