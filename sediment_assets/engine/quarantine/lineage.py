"""Where facts have gone: the builds that hold them, and the bundles and exports that were made from those builds."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import Manifest, file_keys, scan_files, snapshot_of, whole_builds
from sediment_assets.engine.publishing.current import served_tables
from sediment_assets.engine.publishing.exports import ExportRecord, all_exports
from sediment_assets.engine.publishing.pins import pins
from sediment_assets.engine.quarantine.citations import FACT
from sediment_assets.engine.quarantine.traces import Trace, trace_of
from sediment_assets.shapes.text import fingerprint, unescape

BUNDLE_RECORDS = "bundle-records"


class Holder(NamedTuple):
    build_id: str
    generation: str
    pinned: bool
    tables: list[str]
    """Those that embed or cite a fact. None do if it only swayed a score or a label."""


class HoldingExport(NamedTuple):
    destination: str
    exported_at: str
    build_id: str
    certain: bool
    """Whether a row cites a fact or resends it. If not, a patch, a task or feedback may quote it."""


class Holders(NamedTuple):
    builds: list[Holder]
    current: list[str]
    bundles: dict[str, str]
    """The build behind each destination."""
    exports: list[HoldingExport]

    def as_json(self) -> dict[str, Any]:
        builds, exports = ([each._asdict() for each in listed] for listed in (self.builds, self.exports))
        return self._asdict() | {"builds": builds, "exports": exports}


def record_bundle(store: Store, build_id: str, destination: str) -> None:
    """Remember which build the bundle at an absolute path or URL was made from. A later one there takes its place."""
    record = {"build_id": build_id, "destination": destination}
    store.objects.put_json(f"{BUNDLE_RECORDS}/{fingerprint(destination)}.json", record)


def bundled_build(store: Store, destination: str) -> str | None:
    record = store.objects.get_json(f"{BUNDLE_RECORDS}/{fingerprint(destination)}.json")
    return record["build_id"] if record else None


def recorded_bundles(store: Store) -> dict[str, str]:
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


def cites(store: Store, export: ExportRecord, trace: Trace) -> bool:
    cited = pl.read_parquet(store.objects.get(export.cited))
    asked = ((cited, trace.facts), (cited.filter("in_conversation"), trace.resent))
    return any(ids.join(facts, on=list(FACT)).height for ids, facts in asked)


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
    bundles = {place: build for place, build in recorded_bundles(store).items() if was_read_by(build)}
    held_in = {build.build_id: build.tables for build in builds}

    def may_quote(export: ExportRecord) -> bool:
        """The text of a build that was dropped can no longer be searched."""
        suspect = {*export.tables} & {*held_in.get(export.build_id, export.tables)}
        return bool(export.quotes and suspect and trace.withheld["lines"].count()) and was_read_by(export.build_id)

    exports = [
        HoldingExport(unescape(export.destination), export.exported_at.isoformat(), export.build_id, certain)
        for export in all_exports(store)
        if (certain := cites(store, export, trace)) or may_quote(export)
    ]
    return Holders(builds, current, bundles, exports)
