"""The record of finished builds: a row of `builds` for each, and a manifest for as long as its files are kept."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import polars as pl

from sediment_assets.engine.generations import BuildRecord, Generation, ListedBuild, Snapshot
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.states import last_mirrors
from sediment_assets.engine.quarantine.erasures import erased_builds, refuse_unfinished
from sediment_assets.engine.snapshots import load_snapshot
from sediment_assets.errors import InputError
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import fingerprint
from sediment_resources.delta import DataFile, Table


class Manifest(Shape):
    """What a build needs in order to stay whole. It lies in its generation's folder, and goes with it."""

    files: dict[str, list[DataFile]] = about("The data files of each table.")
    staged: list[str] = about("The results of its steps.")


def builds_table(store: Store) -> Table:
    return Table(store.objects, "builds", schema_of(ListedBuild))


def amend_builds(store: Store, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
    """Apply `change` until it changes nothing, so that a slow writer does not leave what was true when it began."""
    while builds_table(store).rewrite(change):
        pass


def manifest_key(record: BuildRecord) -> str:
    versions = fingerprint([table.model_dump() for table in record.tables])[:8]
    return f"generations/{record.generation}/_builds/{record.build_id}-{versions}.json"


def manifest_of(store: Store, record: BuildRecord) -> Manifest | None:
    document = store.objects.cached_json(manifest_key(record))
    return Manifest(**document) if document else None


def file_keys(record: BuildRecord, manifest: Manifest) -> dict[str, list[str]]:
    folder = f"generations/{record.generation}"
    return {name: [f"{folder}/{name}/{file.name}" for file in files] for name, files in manifest.files.items()}


def scan_files(store: Store, keys: Sequence[str]) -> pl.LazyFrame:
    """A table's files with the columns that they have, which another release may have chosen. No file, no columns."""
    return (
        pl.scan_parquet(list(map(store.objects.uri, keys)), glob=False, hive_partitioning=False)
        if keys
        else pl.LazyFrame()
    )


def _newest(builds: pl.LazyFrame, **columns: str) -> BuildRecord | None:
    rows = builds.filter(**columns).top_k(1, by="sequence").collect()
    return BuildRecord(**rows.row(0, named=True)) if rows.height else None


def latest_build(store: Store, **columns: str) -> BuildRecord | None:
    """The newest row of `builds` with these values."""
    return _newest(builds_table(store).scan(), **columns)


def current_revision(store: Store) -> int:
    return sum(file.rows for file in store.table("quarantine_records").files())


def current_build(store: Store) -> BuildRecord | None:
    """The newest build of the active policy at the current revision: the only one that may go into `current/`."""
    return latest_build(store, generation=str(Generation.of(current_revision(store), active_policy(store))))


def all_builds(store: Store) -> list[BuildRecord]:
    """Oldest first. An earlier format may have several rows for one."""
    rows = builds_table(store).scan().sort("sequence").unique("build_id", keep="last", maintain_order=True).collect()
    return [BuildRecord(**row) for row in rows.iter_rows(named=True)]


def whole_builds(store: Store) -> list[tuple[BuildRecord, Manifest]]:
    """The builds whose files are all still there, oldest first."""
    records, present = all_builds(store), set(store.objects.keys("generations"))
    found = ((record, manifest_of(store, record)) for record in records if manifest_key(record) in present)
    return [
        (record, manifest)
        for record, manifest in found
        if manifest and all(map(present.issuperset, file_keys(record, manifest).values()))
    ]


def find_build(store: Store, name: str) -> tuple[BuildRecord, Manifest] | None:
    """The build with this id, or the newest one of this generation. None if there never was one."""
    refuse_unfinished(store)
    if (record := latest_build(store, build_id=name) or latest_build(store, generation=name)) is None:
        return None
    for kept, manifest in whole_builds(store):
        if kept == record:
            return kept, manifest
    if why := erased_builds(store).get(record.build_id):
        raise InputError(f"build {record.build_id} was erased by {why}; run `sediment build` and read the new build")
    raise InputError(f"the tables of build {record.build_id} have been removed; only `sediment pin` keeps a build")


def snapshot_of(store: Store, build_id: str) -> Snapshot | None:
    """What a build read, unless that has been deleted or damaged."""
    return load_snapshot(store, build_id) if store.objects.cached_json(f"snapshots/{build_id}.json") else None


def _freshness(store: Store, build_id: str) -> tuple[int, bool]:
    if (snapshot := snapshot_of(store, build_id)) is None or store.facts_of(snapshot) is None:
        return 0, False
    return sum(snapshot.fact_versions.values()), snapshot.mirrors == last_mirrors(store)


def record_build(store: Store, record: BuildRecord, manifest: Manifest) -> None:
    """Make a build the last of `builds`. If one of a later snapshot overtook it, that one stays the newest."""

    def add(stored: pl.DataFrame) -> pl.DataFrame:
        newest = _newest(stored.lazy(), generation=record.generation)
        if newest and (newest.build_id, newest.tables) == (record.build_id, record.tables):
            return stored
        new = ListedBuild(**vars(record), built_at=datetime.now(UTC), checked_revision=record.quarantine_revision)
        known = stored.filter(build_id=record.build_id).select("current", "pinned", "note").to_dicts()
        last = pl.DataFrame([new.model_dump() | (known[0] if known else {})], stored.schema)
        if newest and _freshness(store, newest.build_id) > _freshness(store, record.build_id):
            last = pl.concat([last, stored.filter(build_id=newest.build_id)])
        last = last.with_columns(sequence=pl.int_range(1, pl.len() + 1) + (stored["sequence"].max() or 0))
        return pl.concat([stored, last]).unique("build_id", keep="last", maintain_order=True)

    store.objects.put_json(manifest_key(record), manifest.model_dump())
    builds_table(store).rewrite(add)
