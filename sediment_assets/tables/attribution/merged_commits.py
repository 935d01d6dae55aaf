"""Which pull requests hold each commit: by the forge's merges and the commit graph, or by history alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.repositories import located, names_of
from sediment_assets.frames import COMMIT, attach, first_reason, packed
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.graph import Graph, Graphs
from sediment_assets.tables.outcomes.reported_pulls import PULL

_FOUND = pl.Schema({"repository": pl.String(), "target": pl.String(), "merge_ids": pl.List(pl.String)})


class Merge(NamedTuple):
    merge_id: str
    base_sha: str
    heads: list[dict[str, str]]
    """Each `head_sha` that the pull request has had, and the `source` repository that should hold it."""
    tested: list[str]
    """The commits that CI ran on for this pull request. They belong to it, whatever a rebase did since."""


def _with_sources(facts: pl.DataFrame, table: str, evidence: pl.DataFrame) -> pl.DataFrame:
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


class Ends(Shape):
    """A pull request's last commit, in its `source` repository, and its merge; and what the mirrors lack of those."""

    source: str
    head_commit_sha: str
    merge_commit_sha: str
    lack: Literal["mirror_absent", "merge_commit_absent", "head_commit_absent"] | None


def _with_ends(merges: pl.DataFrame, repositories: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    mirrored = repositories.filter("mirrored")["repository"].implode()
    held = commits.select(pl.concat_str(COMMIT, separator=" ")).to_series().implode()

    def lacks(repository: str, sha: str) -> pl.Expr:
        return ~pl.concat_str(repository, sha, separator=" ").is_in(held)

    lack = first_reason(
        mirror_absent=~(pl.col("repository").is_in(mirrored) & pl.col("source").is_in(mirrored)),
        merge_commit_absent=lacks("repository", "merge_commit_sha"),
        head_commit_absent=lacks("source", "head_sha"),
    )
    known = pl.all_horizontal(pl.col("source", "head_sha", "merge_commit_sha").is_not_null())
    return merges.with_columns(head_commit_sha="head_sha", lack=lack).with_columns(
        ends=pl.when(known).then(packed(Ends))
    )


class HeldCommit(CommitId):
    pr_number: int | None
    merge_id: str | None
    ends: Ends | None


class MergedCommit(HeldCommit):
    holders: int


@step(MergedCommit, scope="org")
def merged_commits(
    observed_commits: pl.DataFrame,
    pull_request_merges: pl.DataFrame,
    pull_request_revisions: pl.DataFrame,
    ci_outcomes: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    commits: pl.DataFrame,
) -> pl.DataFrame:
    """Each observed commit of which the mirrors can tell how many of the forge's merges hold it, and one of those.

    The head of a pull request may be in a fork, so it reads all repositories.
    """
    merges = _with_sources(pull_request_merges, "pull_request_merges", repository_evidence)
    revisions = _with_sources(pull_request_revisions, "pull_request_revisions", repository_evidence)
    runs = located(ci_outcomes.drop_nulls("pr_number"), "ci_outcomes", repository_evidence)
    # A declined fact under one of a repository's names may be about any of its commits.
    declined = pl.concat(
        facts.filter(pl.col("repository").is_null()).select("repo") for facts in (merges, revisions, runs)
    )
    names = pl.concat([names_of(repository_evidence, repository_renames), repositories.select("repository", "repo")])
    clouded = names.join(declined, on="repo", how="semi")

    targets = commits.select(*COMMIT, "target")
    candidates = targets.join(observed_commits, on=COMMIT, how="semi").join(clouded, on="repository", how="anti")
    pulls, graphs = _merges(merges, revisions, runs.join(targets, on=COMMIT)), Graphs(commits)
    found: list[tuple[str, str, list[str]]] = []
    for (repository,), asked in candidates.group_by("repository"):
        listed = pulls.filter(repository=repository).select(Merge._fields).iter_rows()
        found += holders(repository, asked["target"].unique(), map(Merge._make, listed), graphs)
    rows = candidates.join(pl.DataFrame(found, _FOUND, orient="row"), on=["repository", "target"])
    rows = rows.with_columns(holders=pl.col("merge_ids").list.len(), merge_id=pl.col("merge_ids").list.min())
    ends = _with_ends(merges, repositories, commits).select("merge_id", "pr_number", "ends")
    return attach(rows, ends, "merge_id").sort(COMMIT)


class CommitPull(HeldCommit):
    landed: bool
    squashed: bool


@step(CommitPull, scope="repository")
def commit_pulls(landings: pl.DataFrame, commit_merges: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """Each commit and each pull request that holds it and came in; `landed`, if it is known with which commit.

    A commit that no such one holds is `squashed` into those whose merge carries its edits.
    """
    head = pl.coalesce(pl.col("parents").list.get(1, null_on_oob=True), "commit_sha")
    merges = commits.select("repository", merge_commit_sha="commit_sha", head_commit_sha=head)
    pulls = landings.drop_nulls("landed_by").select(
        *PULL,
        "commit_shas",
        merge_id=pl.coalesce("merge_id", pl.format("history:{}", "pr_number")),
        merge_commit_sha="landed_commit_sha",
        landed=pl.col("landed_commit_sha").is_not_null(),
        source="repository",
        lack=pl.lit(None, pl.String),
    )
    pulls = attach(pulls, merges, merge := ["repository", "merge_commit_sha"])
    pulls = pulls.with_columns(ends=pl.when(pl.col("head_commit_sha").is_not_null()).then(packed(Ends)))
    held = pulls.rename({"commit_shas": "commit_sha"}).explode("commit_sha").with_columns(squashed=False)
    loose = (
        commit_merges.select(*COMMIT, "merge_commit_sha").unique().join(held.filter("landed"), on=COMMIT, how="anti")
    )
    squashed = loose.join(pulls, on=merge).with_columns(squashed=True)
    return pl.concat([held, squashed.select(held.columns)]).sort(*COMMIT, "pr_number", "squashed")
