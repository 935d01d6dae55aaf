"""Open a lakehouse for a command that has no reason to create one."""

import tempfile
import weakref

from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.errors import ResourceError
from sediment_resources.lakehouse import STAMP
from sediment_resources.objects import objects_at
from sediment_resources.settings import Settings


def has_lakehouse(settings: Settings) -> bool:
    return objects_at(settings.lakehouse).get_json(STAMP) is not None


def existing_store(settings: Settings) -> Store:
    if not has_lakehouse(settings):
        raise ResourceError(
            f"{objects_at(settings.lakehouse).root} is not a lakehouse; set SEDIMENT_LAKEHOUSE to one, "
            "or start one with `sediment import`, `sediment ingest` or `sediment demo`"
        )
    return Store(settings)


def store_to_export(settings: Settings) -> Store:
    """It is read-only if the user may not write to it."""
    if has_lakehouse(settings) and not objects_at(settings.lakehouse).may_write():
        return Store(settings, read_only=True)
    return existing_store(settings)


def store_or_stand_in(settings: Settings) -> Store:
    """For a command that needs no facts. Where there is no lakehouse, it gets an empty one that goes with it."""
    if has_lakehouse(settings):
        return Store(settings)
    folder = tempfile.TemporaryDirectory(prefix="sediment-")
    store = Store(settings.model_copy(update={"lakehouse": folder.name}))
    weakref.finalize(store, folder.cleanup)
    return store
