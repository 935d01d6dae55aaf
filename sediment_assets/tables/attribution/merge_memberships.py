"""Which merged pull request holds each attributed commit, answered from the commit graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, NamedTuple

import polars as pl

from sediment_assets.engine.table import Doubt, Otherwise, table
from sediment_assets.facts.repositories import located, names_of
from sediment_assets.frames import CALL, COMMIT, EDGE, FILE, Derived, attach, derived, first_reason, skipped
from sediment_assets.shapes.scalars import CallId, Id, Ordinal, OrgId, Repo, SessionId, Sha, Share
from sediment_assets.shapes.shape import Shape, Stamp, Stored, about
from sediment_assets.tables.attribution.noted_sessions import with_observation_ids
from sediment_assets.tables.fields import Identity, LinkSource, ObservationIds, Stamped
from sediment_assets.tables.git.graph import Graph, Graphs
from sediment_assets.tables.outcomes.reported_pulls import PULL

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
_FOUND = pl.Schema({"repository": pl.String(), "target": pl.String(), "merge_ids": pl.List(pl.String)})


class Merge(NamedTuple):
    merge_id: str
    base_sha: str
    heads: list[dict[str, str]]
    """Each `head_sha` that the pull request has had, and the `source` repository that should hold it."""
    tested: list[str]
    """The commits that CI ran on for this pull request. They belong to it, whatever a rebase did since."""


def with_sources(facts: pl.DataFrame, table: str, evidence: pl.DataFrame) -> pl.DataFrame:
    """Merges or revisions, with the `repository` that they aim at and the `source` of their head, or nulls."""
    heads = evidence.filter(role="head_repo").with_columns(role=pl.lit("repo"))
    return located(located(facts, table, heads).rename({"repository": "source"}), table, evidence)


def _brought(target: Graph, source: Graph, base: str, head: str, asked: set[str]) -> tuple[set[str], set[str]]:
    """The commits that a head adds to a base, and those among `asked` of which the graphs cannot say."""
    if head not in source:
        return set(), asked
    strangers = set() if source is target else {sha for sha in asked if sha not in source}
    if base not in target:
        return set(), strangers | source.between(None, head)
    if base in source:
        return source.between(base, head), strangers
    return source.between(None, head) - target.between(None, base), strangers


def holders(
    repository: str, commits: Iterable[str], merges: Iterable[Merge], graphs: Graphs
) -> Iterator[tuple[str, str, list[str]]]:
    """The merges that hold each commit. A commit that any merge leaves in doubt is left out."""
    certain, found = set(commits), defaultdict(list)
    for merge in merges:
        held, doubted = set(merge.tested), set[str]()
        for head in merge.heads:
            source = graphs[head["source"] or ""]
            brought, unknown = _brought(graphs[repository], source, merge.base_sha, head["head_sha"], certain)
            held |= brought
            doubted |= unknown
        certain -= doubted - held
        for sha in held & certain:
            found[sha].append(merge.merge_id)
    return ((repository, sha, found[sha]) for sha in certain)


def _merges(merges: pl.DataFrame, revisions: pl.DataFrame, tested: pl.DataFrame) -> pl.DataFrame:
    pushed = [revisions.select(*PULL, "source", head_sha=name) for name in ("head_sha", "previous_head_sha")]
    earlier = pl.concat(pushed).drop_nulls("head_sha").join(merges.select(*PULL, "merge_id"), on=PULL)
    heads = pl.concat(rows.select("merge_id", "source", "head_sha") for rows in (merges, earlier)).unique()
    rows = merges.join(heads.group_by("merge_id").agg(heads=pl.struct("source", "head_sha")), on="merge_id")
    return attach(rows, tested.group_by(PULL).agg(tested="target"), PULL)


def _in_history(files: pl.DataFrame, landings: pl.DataFrame, milestones: pl.DataFrame) -> pl.DataFrame:
    """The landed pull requests that hold each file's commit, or whose squash carries its edits."""
    pulls = landings.drop_nulls("landed_commit_sha").with_columns(
        merge_id=pl.coalesce("merge_id", pl.format("history:{}", "pr_number"))
    )
    held = pulls.select(*PULL, "merge_id", commit_sha="commit_shas").explode("commit_sha")
    squashed = milestones.join(held, on=COMMIT, how="anti").join(
        pulls, left_on=["repository", "merge_commit_sha"], right_on=["repository", "landed_commit_sha"]
    )
    members = pl.concat([held, squashed.select(held.columns)]).unique()
    found = members.group_by(COMMIT).agg(pl.min("pr_number"), merge_ids="merge_id")
    return attach(files, found, COMMIT).with_columns(basis=pl.lit("history"))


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


@table(MergeMembershipOutcome, scope="session", whole=["milestones"], skips=SKIPS, otherwise=[REPEATED])
def merge_memberships(
    attributions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    pull_request_merges: pl.DataFrame,
    pull_request_revisions: pl.DataFrame,
    ci_outcomes: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    commits: pl.DataFrame,
    landings: pl.DataFrame,
    milestones: pl.DataFrame,
) -> Derived:
    """One row per attributed file: the merged pull request that holds its commit, or why there is none.

    It covers the attributions whose session was observed on their commit, and those that were matched by an edit.
    History answers for the commits that the forge's merges do not.
    """
    merges = with_sources(pull_request_merges, "pull_request_merges", repository_evidence)
    revisions = with_sources(pull_request_revisions, "pull_request_revisions", repository_evidence)
    runs = located(ci_outcomes.drop_nulls("pr_number"), "ci_outcomes", repository_evidence)
    # A declined fact under one of a repository's names may be about any of its commits.
    declined = pl.concat(
        facts.filter(pl.col("repository").is_null()).select("repo") for facts in (merges, revisions, runs)
    )
    names = pl.concat(
        [names_of(repository_evidence, repository_renames), attributions.select("repository", "repo").unique()]
    )
    clouded = names.join(declined, on="repo", how="semi")

    targets = commits.select(*COMMIT, "target")
    candidates = attach(attributions.join(observed_edges, on=EDGE, how="semi"), targets, COMMIT)
    pulls, graphs = _merges(merges, revisions, runs.join(targets, on=COMMIT)), Graphs(commits)
    found: list[tuple[str, str, list[str]]] = []
    for (repository,), asked in candidates.join(clouded, on="repository", how="anti").group_by("repository"):
        listed = pulls.filter(repository=repository).select(Merge._fields).iter_rows()
        found += holders(repository, asked["target"].unique(), map(Merge._make, listed), graphs)

    held = pl.col("merge_ids").list.len()
    status = first_reason(
        ancestry_unresolved=held.is_null(), without_merge=held == 0, ambiguous=held > 1, joined=held == 1
    )
    rows = candidates.join(pl.DataFrame(found, _FOUND, orient="row"), on=["repository", "target"], how="left")
    rows = rows.drop("target").with_columns(merge_id=pl.col("merge_ids").list.first(), basis=pl.lit("forge"))
    rows = attach(rows, merges.select("merge_id", "pr_number"), "merge_id")
    # Merges, squashes and copies repeat the files of an edit's first commit.
    edited = attributions.filter(matched_by="edit").join(milestones, on=[CALL, *FILE], how="semi")
    traced = _in_history(edited.join(rows.filter(held.ne_missing(0)), on=FILE, how="anti"), landings, milestones)
    rows = pl.concat([rows.join(traced, on=FILE, how="anti"), traced], how="diagonal").with_columns(
        status=status,
        pr_number=pl.when(held == 1).then("pr_number"),
        merge_id=pl.when(held == 1).then(pl.col("merge_ids").list.first()),
        source_commit_sha="commit_sha",
        source_file_path="file_path",
        attribution_similarity_score="similarity_score",
    )
    rows = with_observation_ids(rows, observed_edges)
    unobserved = (
        attributions.filter(matched_by="tokens").select(EDGE).unique().join(observed_edges, on=EDGE, how="anti")
    )
    return derived(
        rows.drop("merge_ids").sort(*FILE, CALL),
        skipped(rows.with_columns(reason=pl.col("status").replace_strict(REASONS, default=None)), "attribution"),
        skipped(unobserved, "session_commit", "session_commit_unobserved"),
    )
