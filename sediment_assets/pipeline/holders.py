"""Where a fact has gone: the builds that hold it, and the bundles that were made from them."""

from sediment_assets.contracts.text import fingerprint
from sediment_assets.pipeline.store import Store

BUNDLE_RECORDS = "bundle-records"


def record_bundle(store: Store, build_id: str, destination: str) -> None:
    """Remember which build the bundle at an absolute path or URL was made from. A later one there takes its place."""
    record = {"build_id": build_id, "destination": destination}
    store.objects.put_json(f"{BUNDLE_RECORDS}/{fingerprint(destination)}.json", record)
