"""How far a source has been read. That holds only while the fact tables keep what the reading gave them."""

from typing import Any

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.catalog import STORED

_FACTS = "facts"


def read_progress(store: Store, key: str) -> dict[str, Any]:
    """Nothing, if the record is damaged or the tables have been restored to a time before it."""
    progress = store.objects.cached_json(key) or {}
    marks = progress.pop(_FACTS, {})
    held = (store.table(name).digest(version) == digest for name, (version, digest) in marks.items() if name in STORED)
    return progress if all(held) else {}


def save_progress(store: Store, key: str, progress: dict[str, Any]) -> None:
    marks = {name: (at, store.table(name).digest(at)) for name, at in store.fact_versions().items() if at}
    store.objects.put_json(key, progress | {_FACTS: marks})
