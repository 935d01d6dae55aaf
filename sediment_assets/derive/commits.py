"""The commit graph. It is read once, and ranges and ancestry are answered from it."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice

import polars as pl

from sediment_assets.contracts.policy import AttributionPolicy
from sediment_assets.contracts.services import History
from sediment_assets.derive.frames import COMMIT, Derived, derived, skipped
from sediment_assets.derive.repositories import located

COMMITS = pl.Schema(
    {
        "repository": pl.String(),
        "commit_sha": pl.String(),
        "target": pl.String(),
        "committed_at": pl.Int64(),
        "parents": pl.List(pl.String),
        "truncated": pl.Boolean(),
    }
)


def commits(repositories: pl.DataFrame, history: History) -> Derived:
    """Every commit of every mirror, with its committer time in seconds: parents first, and otherwise oldest first.

    That is the order of commits everywhere, since a rebase gives them all one second and a clock may be wrong.
    A fact may name an annotated tag where a commit belongs, so each has a row too, whose `target` is its commit.
    """
    rows, not_before = [], dict[tuple[str, str], int]()
    for repository in repositories.filter("mirrored")["repository"]:
        found = {commit[0]: commit for commit in history.commits(repository)}
        for sha, (_, seconds, parents, _) in found.items():
            not_before[repository, sha] = max([seconds, *(not_before[repository, parent] for parent in parents)])
        found |= {tag: found[sha] for tag, sha in sorted(history.tags(repository).items())}
        rows += [(repository, sha, *commit) for sha, commit in found.items()]
    frame = pl.DataFrame(sorted(rows, key=lambda row: not_before[row[0], row[2]]), COMMITS, orient="row")
    return derived(frame, skipped(frame.filter("truncated"), "commit", "history_truncated"))


class Graph:
    """The commits of one repository."""

    def __init__(self, commits: pl.DataFrame) -> None:
        self._shas, self._times = commits["commit_sha"].to_list(), commits["committed_at"].to_list()
        places = {sha: place for place, sha in enumerate(self._shas)}
        self._places = {sha: places[target] for sha, target in zip(self._shas, commits["target"], strict=True)}
        self._parents = [[places[parent] for parent in parents] for parents in commits["parents"].to_list()]

    def __contains__(self, sha: str | None) -> bool:
        return sha in self._places

    def between(self, base: str | None, *heads: str) -> set[str]:
        """The commits that a head reaches and the base, if there is one, does not."""
        excluded = {self._places[head]: False for head in heads} | ({self._places[base]: True} if base else {})
        queue, open_ends, found = [-place for place in excluded], list(excluded.values()).count(False), set()
        heapq.heapify(queue)
        while open_ends:  # children come after their parents, so a commit's mark is final when it is taken
            place = -heapq.heappop(queue)
            if not (hidden := excluded[place]):
                open_ends -= 1
                found.add(self._shas[place])
            for parent in self._parents[place]:
                if parent not in excluded:
                    heapq.heappush(queue, -parent)
                    excluded[parent] = hidden
                    open_ends += not hidden
                elif hidden and not excluded[parent]:
                    excluded[parent] = True
                    open_ends -= 1
        return found

    def since(self, seconds: int, head: str, known: set[str]) -> set[str]:
        """A head, and what it reaches without passing a known commit or one that is older than that."""
        found, stack = {head}, [self._places[head]]
        while stack:
            for parent in self._parents[stack.pop()]:
                if self._times[parent] >= seconds and (sha := self._shas[parent]) not in known and sha not in found:
                    found.add(sha)
                    stack.append(parent)
        return found

    def is_ancestor(self, ancestor: str, sha: str) -> bool:
        """A commit counts as its own ancestor."""
        return self._places[ancestor] <= self._places[sha] and not self.between(sha, ancestor)

    def newest_first(self, base: str, head: str) -> Iterator[str]:
        """The commits of `base..head`, in the order of `git rev-list`."""
        waiting, arrivals = self.between(base, head), count()
        queue: list[tuple[int, int, int]] = []
        reached: Iterable[int] = [self._places[head]]
        while True:
            for place in reached:
                if self._shas[place] in waiting:
                    waiting.remove(self._shas[place])
                    heapq.heappush(queue, (-self._times[place], next(arrivals), place))
            if not queue:
                return
            *_, place = heapq.heappop(queue)
            yield self._shas[place]
            reached = self._parents[place]


def branch_tips(refs: Mapping[str, str], graph: Graph) -> dict[str, list[str]]:
    """The tips of each branch: the local one, its origin's, and the forge's where that is a mirror of its own."""
    tips = defaultdict(list)
    for name, oid in sorted(refs.items()):
        if (branch := re.match("refs/(?:heads|remotes/origin)/([^~]+)", name)) and oid in graph:
            tips[branch[1]].append(oid)
    return dict(tips)


class Graphs(dict[str, Graph]):
    """A graph for each repository key, made on first use. One without a mirror is empty."""

    def __init__(self, commits: pl.DataFrame) -> None:
        self._commits = commits

    def __missing__(self, repository: str) -> Graph:
        return self.setdefault(repository, Graph(self._commits.filter(repository=repository)))


def pushed_commits(
    pushes: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    attribution_policy: AttributionPolicy,
    upstream: bool,
) -> Derived:
    """Each pushed commit, with the first push that brought it."""
    known = located(pushes, "pushes", repository_evidence).join(repositories, on="repository")
    readable = known.filter("mirrored").sort("captured_at", "push_id")
    graphs, limit = Graphs(commits), min(attribution_policy.max_commits_per_push, commits.height)
    brought: defaultdict[str, set[str]] = defaultdict(set)

    def listed(repository: str, before: str, after: str, forced: bool, seconds: int) -> list[str]:
        graph = graphs[repository]
        if not upstream and after in graph:
            # A new branch does not say where it began, so it reaches back as far as a call could match.
            oldest, seen = seconds - 60 * attribution_policy.git_notes.lookback_window_minutes, brought[repository]
            seen |= (new := graph.between(before, after) if before in graph else graph.since(oldest, after, seen))
            return list(new) or [after]
        ranged = not forced and before in graph and after in graph
        return (ranged and list(islice(graph.newest_first(before, after), limit))) or [after]

    moves = readable.select("repository", "before_sha", "after_sha", "forced", pl.col("captured_at").dt.epoch("s"))
    shas = [listed(*push) for push in moves.iter_rows()]
    rows = readable.select("repository", source_push_id="push_id", pushed_at="captured_at").with_columns(
        commit_sha=pl.Series(shas, dtype=pl.List(pl.String))
    )
    return derived(
        rows.explode("commit_sha").unique(COMMIT, keep="first").sort(COMMIT),
        skipped(known.filter(~pl.col("mirrored")), "push", "mirror_absent", fact_id="push_id"),
    )
