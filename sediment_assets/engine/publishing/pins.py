"""A pin keeps a build from `gc`."""

import polars as pl

from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import all_builds, amend_builds
from sediment_assets.errors import InputError


def pins(store: Store) -> dict[str, str]:
    """The note on each pinned build, by its id."""
    found = (store.objects.get_json(key) for key in store.objects.keys("pins"))
    return {pin["build_id"]: pin["note"] for pin in found if pin}


def mark_pinned(store: Store) -> None:
    def marked(rows: pl.DataFrame) -> pl.DataFrame:
        note = pl.Series(map(pins(store).get, rows["build_id"]), dtype=pl.String)
        return rows.with_columns(pinned=note.is_not_null(), note=note)

    amend_builds(store, marked)


def pin(store: Store, record: BuildRecord, note: str) -> None:
    store.objects.put_json(f"pins/{record.build_id}.json", {"build_id": record.build_id, "note": note})
    mark_pinned(store)


def unpin(store: Store, name: str) -> list[str]:
    """Let go of a build, or of every build of a generation, and return their ids."""
    named = {name} | {record.build_id for record in all_builds(store) if record.generation == name}
    if not (found := sorted(named & pins(store).keys())):
        raise InputError(f"{name} is not pinned; `sediment builds` lists the pins")
    store.objects.delete(f"pins/{build_id}.json" for build_id in found)
    mark_pinned(store)
    return found
