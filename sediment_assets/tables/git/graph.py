"""Ranges and ancestry, answered from the rows of `commits` without git."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

import polars as pl


class Graph:
    """The commits of one repository, or of some of its days. A parent that is not among them is passed over."""

    def __init__(self, commits: pl.DataFrame) -> None:
        self._shas, self._times = commits["commit_sha"].to_list(), commits["committed_at"].to_list()
        places = {sha: place for place, sha in enumerate(self._shas)}
        self._places = {sha: places[target] for sha, target in zip(self._shas, commits["target"], strict=True)}
        self._parents = [[places[sha] for sha in parents if sha in places] for parents in commits["parents"].to_list()]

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
