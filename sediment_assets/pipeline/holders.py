"""Where facts have gone: the builds that hold them, and the bundles that were made from those builds."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from sediment_assets.contracts.facts import FACTS
from sediment_assets.contracts.text import fingerprint
from sediment_assets.derive.citations import FACT, facts_in
from sediment_assets.pipeline.ledger import file_keys, scan_files, snapshot_of, whole_builds
from sediment_assets.pipeline.pins import pins
from sediment_assets.pipeline.publish import current_table
from sediment_assets.pipeline.steps import TRAINING
from sediment_assets.pipeline.store import Store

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


def holders(store: Store, table: str, fact_ids: Sequence[str]) -> Holders:
    """What was made from any of these facts, and is still there to be read."""
    facts, pinned = pl.DataFrame([(table, fact_id) for fact_id in fact_ids], FACT, orient="row"), pins(store)

    @cache
    def was_read_by(build_id: str) -> bool:
        if (read := store.facts_of(snapshot_of(store, build_id))) is None:
            return True
        visible = read.visible(table)
        return bool(visible.filter(pl.col(FACTS[table].id_field).is_in(fact_ids)).select(pl.len()).collect().item())

    @cache
    def hold(*keys: str) -> bool:
        return not facts_in(scan_files(store, keys), facts).is_empty()

    builds = [
        Holder(
            record.build_id,
            record.generation,
            record.build_id in pinned,
            [name for name, keys in file_keys(record, manifest).items() if hold(*keys)],
        )
        for record, manifest in whole_builds(store)
        if was_read_by(record.build_id)
    ]
    current = [name for name in TRAINING if not facts_in(current_table(store, name).scan(), facts).is_empty()]
    return Holders(builds, current, {place: build for place, build in _bundles(store).items() if was_read_by(build)})
