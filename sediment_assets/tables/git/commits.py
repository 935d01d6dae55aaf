"""The commit graph. It is read once, and ranges and ancestry are answered from it."""

import polars as pl

from sediment_assets.engine.services import History
from sediment_assets.engine.table import Doubt, step
from sediment_assets.frames import Derived, derived, skipped
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.fields import CommitId

SKIPS = {"history_truncated": Doubt("The clone is shallow and lacks this commit's parents, so its change is unknown.")}
_LAST_SECOND, _LAST_DAY = 2**40, 2**16


class Commit(CommitId):
    target: str
    committed_at: int
    parents: list[str]
    truncated: bool
    place: int
    day: int


@step(Commit, scope="repository", skips=SKIPS)
def commits(repositories: pl.DataFrame, history: History) -> Derived:
    """Every commit of every mirror, with its committer time in seconds: parents first, and otherwise oldest first.

    That is the order of commits everywhere, since a rebase gives them all one second and a clock may be wrong.
    Its `place` rises in that order within a repository, and follows the clock, so it also orders those of several.
    Its `day` is never before a parent's, so the commits of a run of days hold every path between any two of them.
    A fact may name an annotated tag where a commit belongs, so each has a row too, whose `target` is its commit.
    """
    rows = []
    for repository in repositories.filter("mirrored")["repository"]:
        found, not_before = {commit[0]: commit for commit in history.commits(repository)}, dict[str, int]()
        for sha, (_, seconds, parents, _) in found.items():
            not_before[sha] = max([seconds, *(not_before[parent] for parent in parents)])
        found |= {tag: found[sha] for tag, sha in sorted(history.tags(repository).items())}
        rows += [(repository, sha, *commit, not_before[commit[0]], None) for sha, commit in found.items()]
    frame = pl.DataFrame(rows, schema_of(Commit), orient="row").sort("repository", "place", maintain_order=True)
    frame = frame.with_columns(day=(pl.col("place") // 86_400).clip(0, _LAST_DAY))
    millisecond, earlier = pl.col("place").clip(0, _LAST_SECOND) * 1000, pl.int_range(pl.len())
    frame = frame.with_columns(((millisecond - earlier).cum_max() + earlier).over("repository"))
    return derived(frame, skipped(frame.filter("truncated"), "commit", "history_truncated"))
