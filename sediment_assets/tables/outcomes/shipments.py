"""Which of an edit's commits show what came of it."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, Derived, attach
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.judged_edits import EDIT


class Shipment(Shape):
    inference_call_id: str
    call_id: str
    file_number: int
    repository: str
    commit_sha: str
    is_merge: bool
    on_default_branch: bool
    mainline: bool
    place: int
    surviving_lines: int
    settled: bool


@step(Shipment, scope="org")
def shipments(
    edit_survivals: pl.DataFrame, commit_log: pl.DataFrame, landings: pl.DataFrame, last_carriers: pl.DataFrame
) -> Derived:
    """Each survival, and whether its commit is on a landing branch's `mainline`, so shows what review left of it.

    A commit is `settled` once it has landed in any form. No line survives in a file that was then deleted.
    """

    def among(commits: pl.DataFrame) -> pl.Expr:
        return pl.struct(COMMIT).is_in(commits.select(COMMIT).to_struct().implode())

    merged = landings.drop_nulls("landed_by").select("repository", commit_sha="commit_shas").explode("commit_sha")
    rows = edit_survivals.with_columns(mainline=among(commit_log.filter("mainline")))
    copied = rows.filter(pl.col("mainline").any().over(EDIT), ~pl.col("is_merge"))
    deleted = last_carriers.filter(reason="file_deleted").select(*EDIT, deleted=True).unique()
    return Derived(
        attach(rows, deleted, EDIT).select(
            *EDIT,
            *COMMIT,
            *("is_merge", "on_default_branch", "mainline", "place"),
            surviving_lines=pl.when("deleted").then(0).otherwise("surviving_lines"),
            settled=among(commit_log.filter(pl.col("branches").list.len() > 0)) | among(merged) | among(copied),
        )
    )
