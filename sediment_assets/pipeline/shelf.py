"""The bundles that are published every night. Each policy keeps its newest ones."""

import re

from sediment_assets.contracts.builds import BuildRecord, Generation
from sediment_assets.exports.bundle.formats import MANIFEST
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.bundles import write_bundle
from sediment_assets.pipeline.store import Store
from sediment_resources.objects import Folder, Objects, objects_at


def shelf_of(store: Store) -> Objects:
    return objects_at(store.settings.bundles or store.objects.uri("bundles"))


def _prune(shelf: Objects, digest_prefix: str, kept: int) -> None:
    """Drop what is older than the kept bundles, with any half-written one. Other files are none of ours."""
    ours = re.compile(rf"\.?([0-9]{{8}})-q[0-9]+-{digest_prefix}(\.\w+)?/[^/]+")
    sequences = {key: found[1] for key, *_ in shelf.entries("", drafts=True) if (found := ours.fullmatch(key))}
    manifests = [key for key in sequences if key.endswith(f"/{MANIFEST}") and not key.startswith(".")]
    old = {key for key, sequence in sequences.items() if sequence < sequences[manifests[-kept:][0]]}
    shelf.delete(old.intersection(manifests))  # first, so that no reader takes a part for the whole
    shelf.delete(old.difference(manifests))


def publish_bundle(build: Build, record: BuildRecord) -> str:
    """Write the build's bundle unless it is there, and return its address. Names sort from oldest to newest."""
    shelf, name = shelf_of(build.store), f"{record.sequence:08}-{record.generation}"
    if isinstance(shelf, Folder):
        shelf.path.mkdir(parents=True, exist_ok=True)
    if f"{name}/{MANIFEST}" not in shelf.keys(name):
        write_bundle(build, shelf.uri(name))
    _prune(shelf, Generation.parse(record.generation).digest_prefix, build.store.settings.bundles_kept)
    return shelf.uri(name)
