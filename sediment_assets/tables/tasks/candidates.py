"""The verified commits whose tests tell the change from its parent."""

import polars as pl

from sediment_assets.engine.services import Aliases
from sediment_assets.engine.table import step
from sediment_assets.facts.suites import NO_TASK, Recipe
from sediment_assets.frames import COMMIT, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import Time
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.outcomes.standings import REVERTED

SKIPS = NO_TASK | REVERTED
SKIPS |= {
    "breaks_tests": "The commit breaks a test of its parent's, so it is no solution to learn from.",
    "mirror_absent": "No mirror has the commit.",
}


class TaskCandidate(CommitId):
    verification_id: str
    base_commit: str
    committed_at: Time
    place: int
    recipe: Recipe
    fail_to_pass: list[str]
    pass_to_pass: list[str]
    seconds: float


@step(TaskCandidate, scope="org", skips=SKIPS)
def task_candidates(
    verifications: pl.DataFrame, commits: pl.DataFrame, undone_commits: pl.DataFrame, aliases: Aliases
) -> Derived:
    """Each commit's latest verification, if it found tests that fail before the commit and pass after it."""
    keyed = verifications.with_columns(repository=pl.col("mirror").replace(aliases["alias"], aliases["repository"]))
    latest = keyed.sort("captured_at", "verification_id").unique(COMMIT, keep="last", maintain_order=True)
    moment = pl.from_epoch("committed_at").dt.replace_time_zone("UTC")
    held = commits.select(*COMMIT, "place", committed_at=moment)
    rows = attach(attach(latest.drop("reason"), held, COMMIT), undone_commits.rename({"reason": "undone"}), COMMIT)
    rows, unfit = sift(
        rows.with_columns(base_commit="parent_sha", fact_id="verification_id"),
        "commit",
        pl.col("no_task"),
        pl.col("undone"),
        breaks_tests=pl.col("result") == "failed",
        mirror_absent=pl.col("place").is_null(),
    )
    return derived(rows.sort("repository", "place"), unfit)
