"""What a quarantine does at once, without a build: to `current/`, to `changes` and to `builds`."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.catalog import SKIP_LOG, TABLES, is_ours
from sediment_assets.engine.lakehouse.damage import mend
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.publishing.builds import (
    amend_builds,
    builds_table,
    current_revision,
    scan_files,
    snapshot_of,
)
from sediment_assets.engine.publishing.changes import list_changes
from sediment_assets.engine.publishing.current import served_tables
from sediment_assets.engine.publishing.shares import in_shares
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.quarantine.traces import Trace, hidden_since
from sediment_assets.facts.catalog import FACTS
from sediment_resources.delta import ADDED_IN, DataFile, Table, Version

REWRITTEN_ROWS = 64
Places = Callable[[pl.LazyFrame], pl.Series]


def without_rows(store: Store, name: str, table: Table, file: DataFile, places_in: Places) -> list[DataFile]:
    """A user's table whose rows name no call may hold the text of any, so none of them stays."""
    rows = scan_files(store, [f"{table.path}/{file.name}"])
    if not (name in TABLES and is_ours(TABLES[name])) and not cs.expand_selector(rows, CITED_CALLS):
        return []
    if (places := places_in(rows)).is_empty():
        return [file]
    kept = rows.with_row_index("_place").filter(~pl.col("_place").is_in(places.implode())).drop("_place")
    batches = (batch.rechunk().to_arrow() for batch in kept.collect_batches(chunk_size=REWRITTEN_ROWS))
    return table.write(in_shares(batches, sum(each.rows for each in table.files())))


def _withdraw(store: Store, facts: Facts) -> dict[str, int]:
    recent = builds_table(store).scan().filter(pl.col("quarantine_revision") >= facts.revision).collect()["build_id"]
    served = served_tables(store).items()
    tables = {name: table for name, table in served if name != SKIP_LOG and table.last_commit().label not in recent}
    if not tables:
        return {}
    trace, withdrawn = hidden_since(facts, 0), {}

    def choose(name: str, present: Version) -> tuple[list[DataFile], str | None]:
        """It commits even if nothing goes, so that a build from before the quarantine cannot slip in after it."""
        hidden = trace.under(snapshot_of(store, present.label or "")).places
        files = [new for file in present.files for new in without_rows(store, name, tables[name], file, hidden)]
        withdrawn[name] = sum(file.rows for file in present.files) - sum(file.rows for file in files)
        return files, present.label

    for name, table in tables.items():
        mend(table)
        table.replace_by(partial(choose, name))
    return {name: count for name, count in withdrawn.items() if count}


def withdraw_hidden(store: Store) -> dict[str, int]:
    """Take the rows that hold a quarantined fact out of `current/`. Gives how many, by table."""
    withdrawn = _withdraw(store, facts) if (facts := store.facts()).orders_at(facts.revision).height else {}
    list_changes(store)
    mark_quarantined(store)
    return withdrawn


def _arrivals(store: Store, hidden: Trace) -> dict[str, int]:
    """The first version of each fact table that has one of the facts. No build from before those has read any."""
    firsts = {}
    for (name,), facts in pl.concat([hidden.facts, hidden.resent]).group_by("fact_table"):
        key = FACTS[name].id_field
        rows = Table(store.objects, f"facts/{name}", pl.Schema({key: pl.String, ADDED_IN: pl.Int64})).scan()
        firsts[name] = rows.filter(pl.col(key).is_in(facts["fact_id"].implode())).collect()[ADDED_IN].min()
    return {name: version for name, version in firsts.items() if isinstance(version, int)}


def _marks(store: Store, facts: Facts, builds: pl.DataFrame) -> Iterator[bool]:
    @cache
    def since(revision: int) -> tuple[Trace, dict[str, int]]:
        return (hidden := hidden_since(facts, revision)), _arrivals(store, hidden)

    columns = "build_id", "quarantine_revision", "checked_revision", "quarantined"
    for build_id, revision, checked, marked in builds.select(columns).rows():
        if checked == facts.revision or (marked and "release" not in facts.log["action"][checked:]):
            yield marked
            continue
        (hidden, arrivals), snapshot = since(revision if marked else checked), snapshot_of(store, build_id)
        too_early = snapshot and all(snapshot.fact_versions.get(name, 0) < at for name, at in arrivals.items())
        yield not too_early and hidden.read_by(store, snapshot) is not None


def mark_quarantined(store: Store) -> None:
    """Hold each build against the records that came after its last check. Only a release can clear one."""

    def marked(rows: pl.DataFrame) -> pl.DataFrame:
        if (rows["checked_revision"] == current_revision(store)).all():
            return rows
        marks = pl.Series(_marks(store, facts := store.facts(), rows), dtype=pl.Boolean)
        return rows.with_columns(quarantined=marks, checked_revision=pl.lit(facts.revision, pl.Int64))

    amend_builds(store, marked)
