"""The commits that each push brought."""

from collections import defaultdict
from itertools import islice

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.repositories import located
from sediment_assets.frames import COMMIT, Derived, derived, skipped
from sediment_assets.policy.policy import AttributionPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.git.graph import Graphs

SKIPS = {"mirror_absent": "The repository has no mirror, so the commits of this push cannot be read."}


class PushedCommit(CommitId):
    source_push_id: str
    pushed_at: Time


@step(PushedCommit, scope="repository", skips=SKIPS)
def pushed_commits(
    pushes: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repositories: pl.DataFrame,
    commits: pl.DataFrame,
    attribution_policy: AttributionPolicy,
    upstream: Upstream,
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
