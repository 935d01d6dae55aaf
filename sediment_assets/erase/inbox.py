"""Deliveries from laptops. Taking one in screens it and deletes it, so only those that break off are left."""

from collections.abc import Callable

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.erase.search import file_holds
from sediment_assets.facts.erasures import Reach
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.redaction.spelling import folded
from sediment_assets.sync.inbox import receive


def drop_deliveries(store: Store, reach: Reach, texts: Texts, is_person: Callable[[str], bool]) -> None:
    sought = texts or Texts(folded(f'"{session}"') for session in reach.touched)
    broken = (uri.removeprefix(store.objects.uri("")) for uri in receive(store)[1])
    store.objects.delete(
        [key for key in broken if is_person(key.split("/")[1]) or file_holds(store.objects, key, sought)]
    )
