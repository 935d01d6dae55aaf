"""`current/`: the active policy's tables, at an address that never changes."""

from functools import partial

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG, TABLES, TRAINING, is_ours
from sediment_assets.engine.generations import BuildRecord, Snapshot
from sediment_assets.engine.lakehouse.damage import mend, note_sound
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    amend_builds,
    builds_table,
    current_build,
    file_keys,
    latest_build,
    manifest_of,
    scan_files,
    snapshot_of,
)
from sediment_assets.engine.publishing.changes import list_changes
from sediment_assets.engine.threads import side_by_side
from sediment_assets.errors import InputError
from sediment_assets.shapes.kinds import schema_of
from sediment_resources.delta import DataFile, Table, Version

YIELD_FLOOR, LEAST_FALL = 0.5, 10
"""A fall is sudden if less than this share of a table is left, and at least this many rows are gone."""


class HeldBack(InputError):
    """A build is recorded, but has lost too many rows to replace `current/` unasked."""


def current_table(store: Store, name: str) -> Table:
    return Table(store.objects, f"current/{name}", schema_of(TABLES[name].shape))


def served_labels(store: Store) -> set[str | None]:
    """The builds that the tables of `current/` hold: one, unless publishing broke off. None for a missing table."""
    return {current_table(store, name).last_commit().label for name, table in TABLES.items() if is_ours(table)}


def served_tables(store: Store) -> dict[str, Table]:
    """What builds have put into `current/`, with the columns that it has there. It need not be declared here."""
    built = builds_table(store).scan().select(pl.col("tables").explode().struct["name"].unique().drop_nulls())
    names = sorted({*TABLES, *built.collect()["name"]})
    tables = {name: Table(store.objects, f"current/{name}", pl.Schema()) for name in names}
    return {name: table for name, table in tables.items() if table.last_commit().label}


def served_build(store: Store) -> BuildRecord | None:
    """The build that `current/` holds; the older one, if publishing broke off."""
    records = (latest_build(store, build_id=label) for label in served_labels(store) if label)
    return min(filter(None, records), key=lambda record: record.sequence, default=None)


def mark_current(store: Store) -> None:
    def marked(rows: pl.DataFrame) -> pl.DataFrame:
        served = served_build(store)
        return rows.with_columns(current=pl.col("build_id").eq_missing(served and served.build_id))

    amend_builds(store, marked)


def rows_to_keep(store: Store, snapshot: Snapshot | None) -> dict[str, int]:
    """The rows of each table in `current/`, unless a quarantine, a policy change or an upgrade lies between."""
    old = snapshot_of(store, served.build_id) if (served := served_build(store)) else None
    if served and old and snapshot and (old.generation, old.code) == (snapshot.generation, snapshot.code):
        return {table.name: table.rows for table in served.tables if table.name in TRAINING}
    return {}


def fall_of(table: str, earlier: dict[str, int], now: int) -> str | None:
    before = earlier.get(table, 0)
    return f"fell from {before} rows to {now}" if now < YIELD_FLOOR * before and before - now >= LEAST_FALL else None


def _skips(store: Store, record: BuildRecord, name: str) -> pl.DataFrame:
    keys = file_keys(record, manifest)[SKIP_LOG] if (manifest := manifest_of(store, record)) else []
    skips = scan_files(store, keys) if keys else pl.LazyFrame(schema=schema_of(TABLES[SKIP_LOG].shape))
    return skips.group_by(cause=pl.format("{}: {}", "stage", "reason")).len(name).cast({name: pl.Int64}).collect()


def _held_back(store: Store, served: BuildRecord, record: BuildRecord, lost: list[str]) -> HeldBack:
    skips = _skips(store, record, "now").join(_skips(store, served, "before"), on="cause", how="left")
    grown = skips.select("cause", more=pl.col("now") - pl.col("before").fill_null(0)).filter(pl.col("more") > 0)
    causes = ", ".join(f"{cause} +{more}" for cause, more in grown.sort(-pl.col("more"), "cause").head(5).rows())
    return HeldBack(
        f"current/ stays on build {served.build_id}, since {'; '.join(lost)} "
        f"({f'new skips: {causes}' if causes else 'no skip is new, so facts are gone'}); "
        f"`sediment diff {served.build_id} {record.build_id}` shows the rows, "
        "and `sediment build --accept-loss` publishes the build"
    )


def publish_current(store: Store, record: BuildRecord, *, accept_loss: bool = False) -> None:
    """If the build's generation is the active one, link its newest tables into `current/`."""
    if not (wanted := current_build(store)) or wanted.generation != record.generation:
        return
    earlier = {} if accept_loss else rows_to_keep(store, snapshot_of(store, wanted.build_id))
    lost = [f"{table.name} {fall}" for table in wanted.tables if (fall := fall_of(table.name, earlier, table.rows))]
    if lost and (served := served_build(store)):
        raise _held_back(store, served, wanted, lost)
    list_changes(store)  # those of a build that was killed before it could
    tables = {made.name: current_table(store, made.name) for made in wanted.tables if made.name in TABLES}
    for table in tables.values():
        mend(table)
    if behind := [name for name, table in tables.items() if table.last_commit().label != wanted.build_id]:
        side_by_side(lambda name: tables[name].replace_by(partial(_link, store, name)), behind)
        side_by_side(note_sound, map(tables.__getitem__, behind))
        list_changes(store)
    mark_current(store)


def _link(store: Store, name: str, present: Version) -> tuple[list[DataFile], str] | None:
    """The build is chosen after the table was read, so a commit that lands is never older than the one before."""
    record = current_build(store)
    manifest = manifest_of(store, record) if record and record.build_id != present.label else None
    if record is None or manifest is None or name not in manifest.files:
        return None
    for file in {*manifest.files[name]} - {*present.files}:
        store.objects.copy(f"generations/{record.generation}/{name}/{file.name}", f"current/{name}/{file.name}")
    return manifest.files[name], record.build_id
