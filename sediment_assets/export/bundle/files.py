"""Publish a build as a bundle, and open a bundle as a build."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import IO

import polars as pl

from sediment_assets.engine.build import Build, Given
from sediment_assets.engine.catalog import STEPS, TRAINING, ancestors
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.cleaning import BundleCleaner
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.publishing.terms import private_terms
from sediment_assets.engine.quarantine.erasures import all_erasures, refuse_unfinished, unless_erased
from sediment_assets.engine.quarantine.lineage import record_bundle
from sediment_assets.engine.quarantine.traces import Trace, erased_trace, trace_of
from sediment_assets.engine.quarantine.withheld import WITHHELD, withheld_calls
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.cohort import cohort
from sediment_assets.export.bundle.encoding import CanonicalOnce, Checksum, data_line, manifest_document
from sediment_assets.export.bundle.formats import IDENTITIES, MANIFEST, OWN, SEED
from sediment_assets.export.bundle.inputs import as_steps, snapshot_of_bundle, terms_of
from sediment_assets.export.bundle.linking import Frames, link
from sediment_assets.export.bundle.manifest import manifest_of, read_manifest
from sediment_assets.export.bundle.reading import MAX_LINE_BYTES, Reader, whole
from sediment_assets.export.bundle.relations import check_relations
from sediment_assets.export.bundle.shapes import BundleManifest, Scope
from sediment_assets.shapes.text import canonical
from sediment_resources.drafts import draft_in
from sediment_resources.objects import Folder, Objects, objects_at

WRITTEN_LINES = 32
FILES = [f"{table}.jsonl" for table in OWN.tables]
ROW_START = b'{"record_json":'
DRAFTED = "|".join([*FILES, r"\.[0-9a-f]{16}\.tmp"])
log = logging.getLogger("sediment")


def _holds_rows(source: Objects, name: str) -> bool:
    with source.open(name) as stream:
        return stream.read(len(ROW_START)) in (b"", ROW_START)


def check_destination(destination: str) -> None:
    """On S3, a bundle's rows without a manifest are what a failed attempt left, and may be replaced."""
    target = objects_at(destination)
    if isinstance(target, Folder) and not target.path.parent.is_dir():
        raise InputError(f"{target.path.parent} is not a folder; create it first")
    if isinstance(target, Folder):
        taken = target.path.exists() or Path(destination).is_symlink()
    else:
        taken = any(key == MANIFEST or (key in FILES and not _holds_rows(target, key)) for key in target.keys(""))
    if taken:
        raise InputError(f"{destination} exists already; a bundle is never replaced, so name a new folder")


@contextmanager
def _publishing(destination: str) -> Iterator[Objects]:
    """A folder appears whole, by a rename. S3 has none, so there the manifest makes the bundle."""
    check_destination(destination)
    if not isinstance(target := objects_at(destination), Folder):
        yield target
        return
    with draft_in(target.path.parent, f".{target.path.name[:100]}.", DRAFTED) as draft:
        yield Folder(str(draft))
        for file in draft.iterdir():
            file.chmod(0o600)
        check_destination(destination)
        draft.rename(target.path)
    os.fsync(parent := os.open(target.path.parent, os.O_RDONLY))
    os.close(parent)


def _write_behind(stream: IO[bytes], checksum: Checksum, lines: Iterator[bytes]) -> None:
    """Hash and write some lines on another thread, while the next ones are spelled."""
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(int)
        while batch := list(islice(lines, WRITTEN_LINES)):
            writing.result()
            writing = pool.submit(lambda batch: stream.write(checksum.add(*batch)), batch)
        writing.result()


def write_bundle(build: Build, destination: str, scope: Scope | None = None) -> BundleManifest:
    """Write a cohort, or everyone's rows, to a new folder or S3 prefix."""
    form, scope, files = SEED if build.snapshot.policy.upstream else OWN, scope or Scope(), {}
    policy = build.snapshot.policy.redaction
    messages = BundleCleaner(build.messages, policy, build.rows(private_terms)) if policy else build.messages
    with _publishing(destination) as target, unless_erased(build.store, build.snapshot):
        tables, excluded = cohort(build, form, scope)
        for name, rows in tables.items():
            checksum, render = Checksum(name), Renderer(form.tables[name].shape, build.snapshot.origin, messages)
            log.info("writing %s", checksum.path)
            with target.create(checksum.path) as stream:
                _write_behind(stream, checksum, map(data_line, render.lines(rows, CanonicalOnce())))
            files[name] = checksum.metadata
        stages = [name for name in STEPS if ancestors(name).isdisjoint(TRAINING)]
        manifest = manifest_of(build, form, scope, excluded, files, stages)
        target.put(MANIFEST, f"{canonical(manifest_document(manifest))}\n".encode())
    record_bundle(build.store, build.snapshot.build_id, objects_at(destination).root)
    return manifest


def _open(source: Objects, name: str) -> IO[bytes]:
    if isinstance(source, Folder) and (path := source.path / name).exists() and not S_ISREG(path.lstat().st_mode):
        raise InputError(f"{name}: must be a regular file, and no link")
    try:
        return source.open(name)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{name}: is missing") from None


@contextmanager
def _refusing(prefix: str) -> Iterator[None]:
    try:
        yield
    except (InputError, RecursionError) as error:
        raise InputError(f"{prefix}{error}") from None


def _refuse_hidden(store: Store, manifest: BundleManifest, frames: Frames) -> pl.DataFrame:
    """The lakehouse's quarantine holds for its organisation's bundles. Gives what it withholds."""
    if store.org_id != manifest.org_id:
        return WITHHELD.to_frame()
    refuse_unfinished(store)
    for erasure in (each for each in all_erasures(store) if manifest.quarantine_revision < (each.revision or 0)):
        erased = erased_trace(erasure.reach)._replace(names={"session_id": {*erasure.reach.sessions}})
        if any(len(erased.places(rows)) for name, rows in frames.items() if name != IDENTITIES):
            raise InputError(f"it holds what was erased ({erasure.reason}); delete it, and `sediment derive` a new one")
    facts = store.facts()
    hidden = trace_of(facts, facts.quarantined)
    if manifest.policy.upstream and manifest.quarantine_revision >= facts.revision:
        hidden = Trace(hidden.facts)
    for name, rows in frames.items():
        if name != IDENTITIES and len(places := hidden.places(rows)):  # those name every call, and hold none
            raise InputError(f"{len(places)} of its {name} hold what is quarantined; `sediment derive` a new one")
    return hidden.withheld


def open_bundle(store: Store, location: Path | str) -> Build:
    """Check a whole bundle, in a folder or on S3, and give a build for its exports. The lakehouse is left as it is."""
    source, refusal = objects_at(str(location)), f"the bundle {location} is refused: "
    with _refusing(refusal):
        with _open(source, MANIFEST) as stream, _refusing(f"{MANIFEST}: "):
            manifest, form = read_manifest(whole(stream.read(MAX_LINE_BYTES + 1)))
        reader, tables = Reader(manifest), {}
        for name, table in form.tables.items():
            log.info("reading %s.jsonl", name)
            with _open(source, f"{name}.jsonl") as stream:
                tables[name] = reader.frame(name, table.shape, stream)
        frames = link(tables, manifest, form)
        withheld = _refuse_hidden(store, manifest, frames)
    known = {withheld_calls.name: withheld, private_terms.name: terms_of(store, manifest)}
    given = Given(as_steps(frames) | known, reader.texts)
    build = Build(store, snapshot_of_bundle(store, manifest, frames), given)
    with _refusing(refusal):
        check_relations(frames, form, build, redacted=manifest.policy.redaction is not None)
    return build
