"""Which of an edit's commits show what came of it."""

import polars as pl

from sediment_assets.derive.edits import EDIT
from sediment_assets.derive.frames import COMMIT, Derived, attach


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
