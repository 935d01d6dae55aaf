"""Where each pull request landed, and with which commits."""

import polars as pl

from sediment_assets.derive.frames import Derived, field_of_each


def landings(reported_pulls: pl.DataFrame) -> Derived:
    """Each pull request, with what shows that it landed."""
    shas = pl.concat_list(field_of_each("commits", "sha").fill_null([]), "head_sha", "merge_commit_sha")
    rows = reported_pulls.with_columns(
        source=pl.lit("forge"),
        landed_by=pl.when(state="merged").then(pl.lit("merge")),
        landed_commit_sha="merge_commit_sha",
        decided_at=pl.coalesce("merged_at", "closed_at"),
        commit_shas=shas.list.drop_nulls().list.unique().list.sort(),
        as_of=pl.max_horizontal("updated_at", "closed_at", "merged_at").max(),
    )
    return Derived(rows)
