"""A pin keeps a build from `gc`."""

from sediment_assets.contracts.builds import BuildRecord
from sediment_assets.contracts.errors import InputError
from sediment_assets.pipeline.ledger import all_builds
from sediment_assets.pipeline.store import Store


def pins(store: Store) -> dict[str, str]:
    """The note on each pinned build, by its id."""
    found = (store.objects.get_json(key) for key in store.objects.keys("pins"))
    return {pin["build_id"]: pin["note"] for pin in found if pin}


def pin(store: Store, record: BuildRecord, note: str) -> None:
    store.objects.put_json(f"pins/{record.build_id}.json", {"build_id": record.build_id, "note": note})


def unpin(store: Store, name: str) -> list[str]:
    """Let go of a build, or of every build of a generation, and return their ids."""
    named = {name} | {record.build_id for record in all_builds(store) if record.generation == name}
    if not (found := sorted(named & pins(store).keys())):
        raise InputError(f"{name} is not pinned; `sediment builds` lists the pins")
    store.objects.delete(f"pins/{build_id}.json" for build_id in found)
    return found
