"""The links through which a block of sessions reads only its own share of the tables about commits."""

import polars as pl

from sediment_assets.engine.table import Via, step
from sediment_assets.frames import COMMIT, EDGE
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.fields import CommitId

BY_COMMIT = Via("linked_commits", COMMIT)
"""The rows about the sessions' own commits."""
BY_DAY = Via("commit_days", ["repository", "day"])
"""Those of `commits` that tell which of a session's own commits descends from which."""


class LinkedCommit(CommitId):
    session_id: str
    noted: bool
    edited: bool
    alike: bool


@step(LinkedCommit, scope="session")
def linked_commits(
    noted_sessions: pl.DataFrame,
    observed_commits: pl.DataFrame,
    attributions: pl.DataFrame,
    edit_survivals: pl.DataFrame,
) -> pl.DataFrame:
    """Each session and commit that anything ties: a record (`noted`), an edit (`edited`), or tokens (`alike`)."""
    ties = [
        noted_sessions.select(*EDGE, noted=True),
        observed_commits.select(*EDGE, noted=True),
        edit_survivals.select(*EDGE, edited=True),
        attributions.select(*EDGE, alike=pl.col("matched_by") == "tokens"),
    ]
    return pl.concat(ties, how="diagonal").group_by(EDGE).agg(pl.all().any()).sort("session_id", *COMMIT)


class SessionDay(Shape):
    session_id: str
    repository: str
    day: int


def days_spanned(commits: pl.DataFrame) -> pl.DataFrame:
    """For each session and repository, every `day` from that of its first commit there to that of its last."""
    ends = commits.group_by("session_id", "repository").agg(first=pl.min("day"), last=pl.max("day"))
    days = ends.select("session_id", "repository", day=pl.int_ranges("first", pl.col("last") + 1))
    return days.explode("day").sort(pl.all())


@step(SessionDay, scope="session", via={"commits": BY_COMMIT})
def commit_days(linked_commits: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The days that each session's commits span."""
    return days_spanned(linked_commits.join(commits.select(*COMMIT, "day"), on=COMMIT))
