"""The commit graph. It is read once, and ranges and ancestry are answered from it."""

import polars as pl

from sediment_assets.engine.services import History
from sediment_assets.engine.table import step
from sediment_assets.frames import Derived, derived, skipped
from sediment_assets.shapes.shape import Shape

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


class Commit(Shape):
    repository: str
    commit_sha: str
    target: str
    committed_at: int
    parents: list[str]
    truncated: bool


@step(Commit, scope="org")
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
