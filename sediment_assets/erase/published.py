"""The builds, bundles and exports that hold what is erased, and how they lose it."""

import re
from functools import cache, partial

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG, TABLES
from sediment_assets.engine.lakehouse.damage import mend
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import all_builds, file_keys, scan_files, snapshot_of, whole_builds
from sediment_assets.engine.publishing.current import served_tables
from sediment_assets.engine.publishing.exports import all_exports
from sediment_assets.engine.publishing.withdrawal import without_rows
from sediment_assets.engine.quarantine.lineage import cites, recorded_bundles
from sediment_assets.engine.quarantine.traces import erased_trace
from sediment_assets.erase.search import file_holds, holds, places_of
from sediment_assets.export.bundle.formats import MANIFEST
from sediment_assets.export.bundle.nightly import shelf_of
from sediment_assets.facts.erasures import Reach
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.shapes.text import unescape
from sediment_resources.delta import DataFile, Table, Version
from sediment_resources.objects import Objects, objects_at
from sediment_resources.purging import purge

_SHELVED = re.compile(r"\.?(?:0{8}-)?[0-9]{8}-q[0-9]+-[0-9a-f]+[^/]*(?=/)")
"""The folder of a nightly bundle, or of its draft."""


def is_kept(store: Store, bundle: str) -> bool:
    """Whether the product looks after a bundle. One that was written elsewhere is the user's."""
    return bundle.startswith((store.objects.uri(""), shelf_of(store).uri("")))


def with_holders(store: Store, reach: Reach, texts: Texts) -> Reach:
    """Call it while the facts are still there. A build that read them and has no row of their sessions is spared."""
    trace, whole = (
        erased_trace(reach),
        {record.build_id: file_keys(record, kept) for record, kept in whole_builds(store)},
    )

    @cache
    def read(build_id: str) -> bool:
        return trace.read_by(store, snapshot_of(store, build_id)) is not None

    def held(build_id: str) -> bool:
        if build_id not in whole:
            return read(build_id)
        tables = {name: scan_files(store, keys) for name, keys in whole[build_id].items() if keys}
        cited = read(build_id) and any(len(trace.places(rows)) for name, rows in tables.items() if name != SKIP_LOG)
        return cited or any(holds(rows, texts) for rows in tables.values())

    def bundled(place: str, build_id: str) -> bool:
        if read(build_id) or not (texts and is_kept(store, place)):
            return read(build_id) or build_id in builds
        return any(file_holds(folder, key, texts) for folder in [objects_at(place)] for key in folder.keys(""))

    builds = [record.build_id for record in all_builds(store) if held(record.build_id)]
    exports = (
        unescape(export.destination)
        for export in all_exports(store)
        if cites(store, export, trace) or (export.build_id in builds and (export.quotes or bool(texts)))
    )
    found = {
        "builds": builds,
        "spared": [build_id for build_id in whole if build_id not in builds],
        "bundles": [place for place, build_id in recorded_bundles(store).items() if bundled(place, build_id)],
        "exports": sorted(set(map(texts.masked, exports))),
    }
    return reach.model_copy(update=found)


def withdraw(store: Store, reach: Reach, texts: Texts) -> None:
    """Take the rows of the sessions that are touched out of `current/`, and drop its earlier versions."""
    trace, served = erased_trace(reach), served_tables(store)

    def erased(rows: pl.LazyFrame) -> pl.Series:
        return pl.concat([trace.places(rows), places_of(rows, texts)])

    def choose(name: str, table: Table, present: Version) -> tuple[list[DataFile], str | None]:
        """It commits even if nothing goes, so that a build from before cannot slip in after it."""
        if present.label in reach.spared:
            return present.files, present.label
        return [new for file in present.files for new in without_rows(store, name, table, file, erased)], present.label

    for name, table in served.items():
        mend(table)
        if table.last_commit().label:
            table.replace_by(partial(choose, name, table))
            purge(table)
    for name in {*TABLES, *served} - served_tables(store).keys():  # damaged or half made, so a build writes it anew
        store.objects.delete(entry.key for entry in store.objects.entries(f"current/{name}", drafts=True))


def _delete(objects: Objects, keys: list[str]) -> None:
    objects.delete(key for key in keys if key.endswith(MANIFEST))  # first, so that no part is taken for the whole
    objects.delete(keys)


def drop_bundles(store: Store, reach: Reach) -> None:
    """Those that are kept, and what a killed night left on the shelf."""
    shelf, recorded = shelf_of(store), recorded_bundles(store)
    for place in (place for place in reach.bundles if is_kept(store, place)):
        root = shelf if place.startswith(shelf.uri("")) else store.objects
        _delete(root, [entry.key for entry in root.entries(place.removeprefix(root.uri("")), drafts=True)])
    for name in {found[0] for entry in shelf.entries("", drafts=True) if (found := _SHELVED.match(entry.key))}:
        manifest = shelf.cached_json(f"{name}/{MANIFEST}")
        if shelf.uri(name) not in recorded and (manifest or {}).get("org_id") in (None, store.org_id):
            _delete(shelf, [entry.key for entry in shelf.entries(name, drafts=True)])
