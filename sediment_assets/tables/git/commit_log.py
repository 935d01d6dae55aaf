"""A repository's commits, with what their messages say and the branches on which they have landed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from sediment_assets.engine.services import History, Range
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, Derived
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.tables.git.commits import Commit
from sediment_assets.tables.git.diffs import git_text
from sediment_assets.tables.git.graph import Graph, branch_tips
from sediment_assets.tables.git.wording import essence

_READ = dict.fromkeys([*COMMIT, "message"], pl.String()) | {"branches": pl.List(pl.String), "mainline": pl.Boolean()}


def is_landing_branch(branch: str, default_branch: str | None, policy: RewardsPolicy) -> bool:
    return branch == default_branch or any(fnmatchcase(branch, pattern) for pattern in policy.landing_branches)


def _read(commits: pl.DataFrame, key: str, default: str, history: History, policy: RewardsPolicy) -> Iterator[Any]:
    graph, parents = Graph(commits), dict(commits.select("commit_sha", pl.col("parents").list.first()).iter_rows())
    tips, branches, mainline = branch_tips(history.refs(key), graph), defaultdict(list), set[str | None]([None])
    for name in sorted(name for name in tips if is_landing_branch(name, default, policy)):
        for sha in graph.between(tips[default][0] if default in tips.keys() - {name} else None, *tips[name]):
            branches[sha].append(name)
        for sha in tips[name]:
            while sha not in mainline:
                mainline.add(sha)
                sha = parents[sha]
    for sha, message in history.messages(key, list(parents)):
        yield key, sha, essence(git_text(message)), branches.get(sha, []), sha in mainline


class LoggedCommit(Commit):
    message: str
    branches: list[str]
    mainline: bool


@step(LoggedCommit, scope="repository")
def commit_log(
    commits: pl.DataFrame, repositories: pl.DataFrame, history: History, rewards_policy: RewardsPolicy
) -> Derived:
    """Each commit, with the lines of its `message` that may bear on a pull request, and its landing `branches`.

    The default branch stands for all that share a commit with it. A `mainline` commit is on a branch's first parents.
    """
    commits = commits.filter(pl.col("commit_sha") == pl.col("target"))
    rows = [
        row
        for key, default in repositories.filter("mirrored").select("repository", "default_branch").rows()
        for row in _read(commits.filter(repository=key), key, default, history, rewards_policy)
    ]
    return Derived(commits.join(pl.DataFrame(rows, _READ, orient="row"), on=COMMIT, maintain_order="left"))


class Log:
    """One repository's rows of `commit_log`, by commit. It is empty for a repository with no mirror."""

    def __init__(self, commit_log: pl.DataFrame, repository: str) -> None:
        rows = commit_log.filter(repository=repository)
        self.graph, self.places = Graph(rows), {sha: place for place, sha in enumerate(rows["commit_sha"])}
        self.parents: dict[str, list[str]] = dict(rows.select("commit_sha", "parents").iter_rows())
        self.times: dict[str, int] = dict(rows.select("commit_sha", "committed_at").iter_rows())
        self.messages: dict[str, str] = dict(rows.select("commit_sha", "message").iter_rows())
        self.mainline = set(rows.filter("mainline")["commit_sha"])
        self.landed: dict[str, list[str]] = {sha: on for sha, on in rows.select("commit_sha", "branches").rows() if on}
        """The branches of each commit that is on a landing branch, parents first."""

    def is_merge(self, sha: str) -> bool:
        return len(self.parents.get(sha, ())) > 1

    def span(self, sha: str) -> Range:
        return next(iter(self.parents[sha]), None), sha

    def brought_by(self, sha: str) -> set[str]:
        """A commit, and for a merge the commits that it brings in."""
        return self.graph.between(self.parents[sha][0], sha) if self.is_merge(sha) else {sha}

    def unlanded(self, *heads: str | None) -> set[str]:
        """The commits that the heads reach and no landing branch does."""
        found, waiting = set(), [head for head in heads if head and head in self.places]
        while waiting:
            if (sha := waiting.pop()) not in found and sha not in self.landed:
                found.add(sha)
                waiting += self.parents[sha]
        return found

    def in_order(self, shas: Iterable[str]) -> list[str]:
        """Those that the mirror has, parents first."""
        return sorted(filter(self.places.__contains__, shas), key=self.places.__getitem__)
