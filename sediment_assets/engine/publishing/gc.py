"""Find what a lakehouse no longer needs, and drop it. No lock is taken: what is recent may be in use, and stays."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG, STEPS, TABLES
from sediment_assets.engine.code import code_of, modules_of
from sediment_assets.engine.generations import BuildRecord, Generation
from sediment_assets.engine.lakehouse.damage import SOUND
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    Manifest,
    all_builds,
    file_keys,
    manifest_key,
    scan_files,
    snapshot_of,
    whole_builds,
)
from sediment_assets.engine.publishing.current import served_build
from sediment_assets.engine.publishing.pins import pins
from sediment_assets.engine.publishing.standing import mark_all
from sediment_assets.engine.publishing.withdrawal import withdraw_hidden
from sediment_assets.engine.quarantine.erasures import refuse_unfinished
from sediment_assets.engine.quarantine.lineage import holding_tables
from sediment_assets.engine.quarantine.traces import Trace, hidden_since
from sediment_assets.engine.staging import frame_key, staged_record, staging_folder
from sediment_assets.facts.catalog import STORED
from sediment_resources.delta import Table
from sediment_resources.objects import Entry
from sediment_resources.tidying import DRAFT, LOG, TABLE_FILE, compact, is_draft, small_files, unused_files

FOLDERS = ("facts", "builds", "changes", "generations", "current", "staging", "runs", "snapshots", "policies", "pins")
"""All that is ever looked at. Mirrors, bundles and Dagster's state are not among them."""
_GENERATION, _STAGING = "generations/q[0-9]+-[0-9a-f]+", "staging/[0-9a-f]{12}"

Builds = list[tuple[BuildRecord, Manifest]]


class Garbage(NamedTuple):
    files: dict[str, list[Entry]]
    """By the reason why they can go."""
    generations: list[str]
    builds: list[str]
    compacted: dict[str, int]
    """The number of small files in each table that has some."""


def _ours(store: Store) -> re.Pattern[str]:
    """The keys that we write, also for a table that is no longer declared. Any other file is the user's."""
    built = "|".join({*TABLES, *(table.name for record in all_builds(store) for table in record.tables)})
    tables = rf"builds|changes|facts/({'|'.join(STORED)})|(current|{_GENERATION})/({built})|{_STAGING}/memos/\w+"
    return re.compile(
        rf"({tables})/({TABLE_FILE})|{_GENERATION}/_builds/[0-9a-f-]+\.json|{SOUND}/[0-9a-f]+\.json|.+/{DRAFT}"
        rf"|{_STAGING}/.+/[0-9a-f]{{32,}}\.(json|parquet)|runs/[0-9a-f-]{{36}}(/.+)?\.(json|value)"
        rf"|{_GENERATION}/_assets/.+\.value"
    )


def _grouped(entries: Iterable[Entry], folder: Callable[[str], str]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[folder(entry.key)].append(entry)
    return groups


def _subfolders(entries: Iterable[Entry], parent: str) -> dict[str, list[Entry]]:
    return _grouped((entry for entry in entries if entry.key.startswith(f"{parent}/")), lambda key: key.split("/")[1])


def _table_path(key: str) -> str:
    return key.partition(LOG)[0] if LOG in key else key.rpartition("/")[0]


def _tables(store: Store, entries: list[Entry], *, append_only: bool) -> Iterator[tuple[Table, list[Entry]]]:
    """The Delta tables of one kind in a listing. Their columns do not matter here."""
    for path, inside in _grouped(entries, _table_path).items():
        committed = any(LOG in entry.key and entry.key.endswith(".json") for entry in inside)
        if committed and append_only != path.startswith(("generations/", "current/")):
            yield Table(store.objects, path, pl.Schema(), append_only=append_only), inside


def _clean(store: Store, builds: Builds, hidden: Trace, revision: int) -> Iterator[tuple[BuildRecord, Manifest]]:
    """The builds that hold nothing quarantined, and the pinned ones."""
    pinned = pins(store)
    for record, manifest in builds:
        spared = record.build_id in pinned or record.quarantine_revision >= revision
        if spared or not holding_tables(store, hidden.under(snapshot_of(store, record.build_id)), record, manifest):
            yield record, manifest


def _kept(store: Store, builds: Builds, revision: int) -> Builds:
    """Pinned builds, the newest of each generation that can be built, and the one in `current/`."""
    newest = {record.generation: record for record, _ in builds if record.quarantine_revision >= revision}
    ids = {*pins(store), *(record.build_id for record in (*newest.values(), served_build(store)) if record)}
    return [(record, manifest) for record, manifest in builds if record.build_id in ids]


def _superseded(generation: str, revision: int) -> bool:
    try:
        return Generation.parse(generation).revision < revision
    except ValueError:  # not a folder of ours
        return False


def _unused_staging(store: Store, entries: list[Entry], kept: Builds, cutoff: float) -> Iterator[Entry]:
    """What other code staged, and results that no kept build has. Memos of this code stay: any build may ask."""
    ours, folders = staging_folder(), _subfolders(entries, "staging")
    inside = _grouped(folders.pop(ours.partition("/")[2], []), lambda key: key.split("/")[2])
    live = {code_of(module) for table in STEPS.values() for module in modules_of(table.module)}
    memos = _grouped(inside["memos"], lambda key: key.split("/")[3])
    for old in (*folders.values(), *(files for name, files in memos.items() if name.rpartition("_")[2] not in live)):
        yield from old if all(entry.modified < cutoff for entry in old) else ()
    needed = {key for _, manifest in kept for key in manifest.staged}
    needed |= {entry.key for entry in inside["steps"] if entry.modified >= cutoff}
    staged = filter(None, (staged_record(store.objects, key) for key in needed if key.startswith(ours)))
    pieces = (piece for result in staged for piece in result.pieces.values())
    needed |= {frame_key(digest) for piece in pieces for digest in (piece.rows, piece.skips)}
    results = chain(inside["steps"], inside["pieces"], inside["frames"])
    yield from (entry for entry in results if entry.modified < cutoff and entry.key not in needed)


class _Sweep:
    """A listing, and what has been taken from it."""

    def __init__(self, store: Store, margin: timedelta, apply: bool) -> None:
        self.store, self.cutoff, self.apply = store, time.time() - margin.total_seconds(), apply
        listed = (entry for folder in FOLDERS for entry in store.objects.entries(folder, drafts=True))
        ours = _ours(store)
        self.entries = [entry for entry in listed if ours.fullmatch(entry.key)]
        self.dropped: dict[str, list[Entry]] = {}

    def drop(self, reason: str, entries: Iterable[Entry]) -> None:
        chosen = set(entries)
        self.dropped.setdefault(reason, []).extend(sorted(chosen))
        self.entries = [entry for entry in self.entries if entry not in chosen]
        if self.apply:
            self.store.objects.delete(entry.key for entry in chosen)

    def superseded(self, builds: Builds, kept: Builds, revision: int) -> list[str]:
        """Drop all but these builds from older revisions, where none can finish any more. Gives the generations gone.

        One that is not kept has its margin too, from the time when a build of a later revision took its place.
        """
        times, lasting = {entry.key: entry.modified for entry in self.entries}, {r.build_id for r, _ in kept}
        settled = (r.quarantine_revision for r, _ in builds if times.get(manifest_key(r), self.cutoff) < self.cutoff)
        replaced = max(settled, default=0)
        spared = [(r, files) for r, files in builds if r.build_id in lasting or r.quarantine_revision >= replaced]
        needed = {key for r, files in spared for key in chain([manifest_key(r)], *file_keys(r, files).values())}
        folders, in_use = _subfolders(self.entries, "generations"), {record.generation for record, _ in spared}
        old = [name for name in folders if _superseded(name, revision)]
        unused = (
            e for name in old for e in folders[name] if name not in in_use or not (e.key in needed or LOG in e.key)
        )
        self.drop("superseded generations", unused)
        return [name for name in old if name not in in_use]

    def withdrawn(self, hidden: Trace) -> None:
        """Drop the files of earlier versions of `current/` that hold what is quarantined, whatever the margin."""
        served = [entry for entry in self.entries if re.match(f"current/(?!{SKIP_LOG}/)", entry.key)]
        for table, inside in _tables(self.store, served, append_only=False):
            latest = table.latest()
            trace = hidden.under(snapshot_of(self.store, latest.label or ""))
            present = {f"{table.path}/{file.name}" for file in latest.files}
            earlier = (e for e in inside if e.key.endswith(".parquet") and LOG not in e.key and e.key not in present)
            self.drop("quarantined", (e for e in earlier if len(trace.places(scan_files(self.store, [e.key])))))

    def undeclared(self, kept: Builds) -> None:
        """Drop the tables that a generation's builds have ceased to write, once the margin has passed."""
        times, folders = {entry.key: entry.modified for entry in self.entries}, _grouped(self.entries, _table_path)
        needed = {f"generations/{r.generation}/{name}" for r, files in kept for name in (*files.files, *TABLES)}
        recent = {r.generation for r, _ in kept if times.get(manifest_key(r), self.cutoff) >= self.cutoff}
        settled = tuple(f"generations/{r.generation}/" for r, _ in kept if r.generation not in recent)
        for path, inside in folders.items():
            unused = path.startswith(settled) and path not in needed and not path.endswith("/_builds")
            if unused and all(entry.modified < self.cutoff for entry in inside):
                self.drop("replaced files", inside)

    def built_tables(self, builds: Builds, kept: Builds) -> list[str]:
        """Drop the files of replaced versions, and return the builds that had some."""
        # By name, since `current/` has a build's files too, and going back to that build finds them there.
        spared = {file.name for _, manifest in kept for files in manifest.files.values() for file in files}
        tables = _tables(self.store, self.entries, append_only=False)
        unused = (entry for table, inside in tables for entry in unused_files(table, inside, self.cutoff))
        self.drop("replaced files", (entry for entry in unused if entry.key.rpartition("/")[2] not in spared))
        gone = {entry.key for entries in self.dropped.values() for entry in entries}
        lost = {
            manifest_key(record): record.build_id
            for record, manifest in builds
            if not gone.isdisjoint(chain([manifest_key(record)], *file_keys(record, manifest).values()))
        }
        self.drop("replaced files", (entry for entry in self.entries if entry.key in lost))
        return list(lost.values())

    def appended_tables(self) -> dict[str, int]:
        """Drop files that were merged or never committed, and merge small ones."""
        small = {}
        for table, inside in _tables(self.store, self.entries, append_only=True):
            if self.apply and unused_files(table, inside, self.cutoff):
                table.fence()  # whatever the margin, a file must not be committed once it is gone
            self.drop("replaced files", unused_files(table, inside, self.cutoff))
            if count := small_files(table):
                small[table.path] = count
                if self.apply:
                    compact(table)
        return small


def collect(store: Store, margin: timedelta, *, apply: bool) -> Garbage:
    """What can go, given that no ingest, build or reader takes longer than the margin. With `apply`, it goes."""
    refuse_unfinished(store)
    if apply:
        withdraw_hidden(store)  # a quarantine may have been killed before it did
    sweep, facts, builds = _Sweep(store, margin, apply), store.facts(), whole_builds(store)
    clean = builds
    if facts.orders_at(facts.revision).height:
        sweep.withdrawn(hidden := hidden_since(facts, 0))
        clean = list(_clean(store, builds, hidden, facts.revision))
    kept = _kept(store, clean, facts.revision)
    generations = sweep.superseded(clean, kept, facts.revision)
    sweep.drop("staging", _unused_staging(store, sweep.entries, kept, sweep.cutoff))
    old = (entry for entry in sweep.entries if entry.modified < sweep.cutoff)
    sweep.drop("leftovers", (entry for entry in old if is_draft(entry) or entry.key.startswith("runs/")))
    sweep.undeclared(kept)
    lost = sweep.built_tables(builds, kept)
    compacted = sweep.appended_tables()  # last, since it writes, and the disk may be full
    if apply:
        mark_all(store)
    return Garbage(sweep.dropped, generations, lost, compacted)
