"""Which of an edit's commits show what came of it."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, EDGE, attach
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.sessions.judged_edits import EDIT


def _among(commits: pl.DataFrame) -> pl.Expr:
    return pl.struct(COMMIT).is_in(commits.select(COMMIT).to_struct().implode())


class CopiedCommit(CommitId):
    session_id: str


@step(CopiedCommit, scope="session", via={"commit_log": BY_COMMIT}, order=EDGE)
def copied_commits(edit_survivals: pl.DataFrame, commit_log: pl.DataFrame) -> pl.DataFrame:
    """The commits, merges aside, with an edit of the session that has landed, in them or in a copy."""
    rows = edit_survivals.with_columns(mainline=_among(commit_log.filter("mainline")))
    return rows.filter(pl.col("mainline").any().over(EDIT), ~pl.col("is_merge")).select(EDGE).unique().sort(EDGE)


class Shipment(CommitId):
    session_id: str
    inference_call_id: str
    call_id: str
    file_number: int
    is_merge: bool
    on_default_branch: bool
    mainline: bool
    place: int
    surviving_lines: int
    settled: bool


@step(Shipment, scope="session", via=dict.fromkeys(["copied_commits", "commit_log", "commit_pulls"], BY_COMMIT))
def shipments(
    edit_survivals: pl.DataFrame,
    copied_commits: pl.DataFrame,
    commit_log: pl.DataFrame,
    commit_pulls: pl.DataFrame,
    last_carriers: pl.DataFrame,
) -> pl.DataFrame:
    """Each survival, and whether its commit is on a landing branch's `mainline`, so shows what review left of it.

    A commit is `settled` once it has landed in any form. No line survives in a file that was then deleted.
    """
    merged = commit_pulls.filter(~pl.col("squashed"))
    landed = commit_log.filter(pl.col("branches").list.len() > 0)
    deleted = last_carriers.filter(reason="file_deleted").select(*EDIT, deleted=True).unique()
    return attach(edit_survivals, deleted, EDIT).with_columns(
        mainline=_among(commit_log.filter("mainline")),
        surviving_lines=pl.when("deleted").then(0).otherwise("surviving_lines"),
        settled=_among(landed) | _among(merged) | _among(copied_commits),
    )
