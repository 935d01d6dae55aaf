"""The bundles that are published every night. Each policy keeps its newest ones."""

import re

from sediment_assets.engine.build import Build
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import current_build
from sediment_assets.engine.quarantine.lineage import bundled_build
from sediment_assets.export.bundle.files import DRAFTED, FILES, write_bundle
from sediment_assets.export.bundle.formats import MANIFEST
from sediment_resources.drafts import sweep
from sediment_resources.objects import Folder, Objects, objects_at

INACTIVE = "00000000-"
_NAME = re.compile(r"[0-9]{8}-q[0-9]+-[0-9a-f]+")


def shelf_of(store: Store) -> Objects:
    return objects_at(store.settings.bundles or store.objects.uri("bundles"))


def _published(store: Store, shelf: Objects) -> dict[str, str]:
    """The build behind each bundle that this lakehouse has on the shelf."""
    folders = (key.removesuffix(f"/{MANIFEST}") for key in shelf.keys("") if key.endswith(f"/{MANIFEST}"))
    return {
        name: build for name in folders if _NAME.fullmatch(name) and (build := bundled_build(store, shelf.uri(name)))
    }


def _name(store: Store, shelf: Objects, record: BuildRecord) -> str:
    """The last name is the active policy's newest bundle, also after a backfill or a return to an earlier policy."""
    name, present = f"{record.sequence:08}-{record.generation}", _published(store, shelf)
    if record.policy_digest != active_policy(store).digest:
        return name if present.get(name) == record.build_id else INACTIVE + name
    if (last := max(present, default="")) < name or record != current_build(store):
        return name
    if present[last] == record.build_id:
        return last
    return f"{int(last[:8]) + 1:08}-{record.generation}"


def _prune(shelf: Objects, org_id: str, newest: str, kept: int) -> None:
    """Drop the policy's bundles that are older than the kept ones, with any half-written one, and no other file."""
    digest = newest.rpartition("-")[2]
    ours = re.compile(rf"((?:{INACTIVE})?([0-9]{{8}})-q[0-9]+-{digest})/({'|'.join([*FILES, MANIFEST])})")
    files = [found for key in shelf.keys("") if (found := ours.fullmatch(key))]
    manifests = {found[1]: shelf.get(found[0]) for found in files if found[3] == MANIFEST}
    others = {name for name, manifest in manifests.items() if f'"org_id":"{org_id}"'.encode() not in manifest}
    whole = sorted(found.group(2, 1) for found in files if found[3] == MANIFEST and found[1] not in others)
    old = [found for found in files if found.group(2, 1) < whole[-kept:][0] and found[1] not in {newest, *others}]
    shelf.delete(found[0] for found in old if found[3] == MANIFEST)  # first, so that no part is taken for the whole
    shelf.delete(found[0] for found in old)


def publish_bundle(build: Build, record: BuildRecord) -> str:
    """Write the build's bundle unless it is there, and return its address."""
    shelf = shelf_of(store := build.store)
    name = _name(store, shelf, record)
    if isinstance(shelf, Folder):
        shelf.path.mkdir(parents=True, exist_ok=True)
        for draft in shelf.path.glob(".[0-9]*-q*"):  # a killed night's name never comes again
            sweep(shelf.path, f"{draft.name.rpartition('.')[0]}.", DRAFTED)
    if f"{name}/{MANIFEST}" not in shelf.keys(name):
        write_bundle(build, shelf.uri(name))
    _prune(shelf, build.snapshot.org_id, name, store.settings.bundles_kept)
    return shelf.uri(name)
