"""Where facts have gone: the builds that hold them, and the bundles that were made from those builds."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import Manifest, file_keys, scan_files, snapshot_of, whole_builds
from sediment_assets.engine.publishing.current import served_tables
from sediment_assets.engine.publishing.pins import pins
from sediment_assets.engine.quarantine.citations import FACT
from sediment_assets.engine.quarantine.traces import Trace, trace_of
from sediment_assets.shapes.text import fingerprint

BUNDLE_RECORDS = "bundle-records"


class Holder(NamedTuple):
    build_id: str
    generation: str
    pinned: bool
    tables: list[str]
    """Those that embed or cite a fact. None do if it only swayed a score or a label."""


class Holders(NamedTuple):
    builds: list[Holder]
    current: list[str]
    bundles: dict[str, str]
    """The build behind each destination."""


def record_bundle(store: Store, build_id: str, destination: str) -> None:
    """Remember which build the bundle at an absolute path or URL was made from. A later one there takes its place."""
    record = {"build_id": build_id, "destination": destination}
    store.objects.put_json(f"{BUNDLE_RECORDS}/{fingerprint(destination)}.json", record)


def bundled_build(store: Store, destination: str) -> str | None:
    record = store.objects.get_json(f"{BUNDLE_RECORDS}/{fingerprint(destination)}.json")
    return record["build_id"] if record else None


def _bundles(store: Store) -> dict[str, str]:
    """Those in the lakehouse that are still there, and all the others, which may have been moved or copied."""
    records = filter(None, map(store.objects.get_json, store.objects.keys(BUNDLE_RECORDS)))
    bundles, root = {record["destination"]: record["build_id"] for record in records}, store.objects.uri("")
    return {
        destination: build_id
        for destination, build_id in sorted(bundles.items())
        if not destination.startswith(root) or store.objects.keys(destination.removeprefix(root).rstrip("/"))
    }


def holding_tables(store: Store, trace: Trace, record: BuildRecord, manifest: Manifest) -> list[str]:
    tables = file_keys(record, manifest).items()
    return [name for name, keys in tables if name != SKIP_LOG and len(trace.places(scan_files(store, keys)))]


def holders(store: Store, table: str, fact_ids: Sequence[str]) -> Holders:
    """What was made from any of these facts, or from calls that resend them, and is still there to be read."""
    facts, pinned = store.facts(), pins(store)
    wanted, names = facts.named_by(pl.DataFrame([(table, fact_id) for fact_id in fact_ids], FACT, orient="row"))
    trace = trace_of(facts, wanted)._replace(names=names)

    @cache
    def was_read_by(build_id: str) -> bool:
        if (snapshot := snapshot_of(store, build_id)) is None or (then := store.facts_of(snapshot)) is None:
            return True
        cascaded = not (snapshot.policy.upstream or snapshot.policy.outdated)
        known = cascaded and wanted.join(then.quarantined, on=list(FACT), how="anti").is_empty()
        return not known and trace.read_in(then) is not None

    builds = [
        Holder(record.build_id, record.generation, record.build_id in pinned, tables)
        for record, manifest in whole_builds(store)
        if (tables := holding_tables(store, trace, record, manifest)) or was_read_by(record.build_id)
    ]
    served = {name: table for name, table in served_tables(store).items() if name != SKIP_LOG}
    files = {name: [f"{table.path}/{file.name}" for file in table.files()] for name, table in served.items()}
    current = [name for name, keys in files.items() if len(trace.places(scan_files(store, keys)))]
    return Holders(builds, current, {place: build for place, build in _bundles(store).items() if was_read_by(build)})
