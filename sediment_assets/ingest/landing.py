"""The landing folder. Its files are never moved: a ledger says in what state each one was last read."""

import time
from collections.abc import Iterable

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.cursors import read_progress, save_progress
from sediment_assets.ingest.files import in_load_order, read_file
from sediment_assets.ingest.intake import Intake, Summary
from sediment_resources.errors import ResourceError
from sediment_resources.inputs import QUIET_SECONDS, InputFile
from sediment_resources.objects import Folder, Objects, objects_at

LEDGER = "landing.json"
COPY_SECONDS = 5
"""A local file that changed more recently may be in the middle of being copied."""


def _landing(store: Store) -> Objects | None:
    return objects_at(store.settings.landing) if store.settings.landing else None


def _states(landing: Objects) -> dict[str, list[float]]:
    """What tells that a file must be read again. A transcript's last response is only taken once it has gone quiet."""
    local, now = isinstance(landing, Folder), time.time()
    return {
        key: [size, modified, local and now - modified > QUIET_SECONDS]
        for key, size, modified in landing.entries("")
        if not local or abs(now - modified) > COPY_SECONDS
    }


def unread_files(store: Store) -> dict[str, list[float]]:
    """The landing folder's new and changed files, by key, with their states."""
    if (landing := _landing(store)) is None:
        return {}
    ledger = read_progress(store, LEDGER)
    return {key: state for key, state in _states(landing).items() if ledger.get(landing.uri(key)) != state}


def ingest_landing(store: Store) -> tuple[Summary, list[str]]:
    """Store the facts of the unread files. Also gives the files that broke off, which stay unread."""
    unread, landing, intake = unread_files(store), _landing(store), Intake(store)
    if isinstance(landing, Folder) and not landing.path.is_dir():
        raise ResourceError(f"SEDIMENT_LANDING names {landing.root}, which is not a folder")
    files: Iterable[InputFile] = [InputFile(landing, key, named=False) for key in unread] if landing else []
    read, broken = {}, []
    for file in in_load_order(files):
        failures = intake.summary.rejected["unreadable_file"]
        read_file(intake, file)
        if intake.summary.rejected["unreadable_file"] > failures:
            broken.append(file.name)
        else:
            read[file.name] = unread[file.key]
    summary = intake.flush()
    save_progress(store, LEDGER, read_progress(store, LEDGER) | read)
    return summary, broken
