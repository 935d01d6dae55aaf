"""Bring all of `builds` and `changes` up to date. Each command marks what it changes, but may be killed before that."""

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import amend_builds, whole_builds
from sediment_assets.engine.publishing.changes import list_changes
from sediment_assets.engine.publishing.current import mark_current
from sediment_assets.engine.publishing.pins import mark_pinned
from sediment_assets.engine.publishing.withdrawal import mark_quarantined
from sediment_assets.engine.quarantine.erasures import erased_builds


def mark_all(store: Store) -> None:
    def marked(rows: pl.DataFrame) -> pl.DataFrame:
        whole = [record.build_id for record, _ in whole_builds(store)]
        erased = pl.Series(map(erased_builds(store).get, rows["build_id"]), dtype=pl.String)
        return rows.with_columns(dropped=~pl.col("build_id").is_in(whole), erased=erased)

    amend_builds(store, marked)
    for mark in (mark_pinned, mark_current, mark_quarantined, list_changes):
        mark(store)
