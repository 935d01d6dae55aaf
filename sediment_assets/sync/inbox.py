"""The lakehouse's side: deliveries are stored as facts, and then removed."""

import logging
from collections.abc import Iterator

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.records import Reading, Record
from sediment_assets.ingest.files import open_source
from sediment_assets.ingest.importing import author_link
from sediment_assets.ingest.intake import Intake, Summary
from sediment_assets.ingest.landing import ingest_landing
from sediment_assets.sync.choices import INBOX
from sediment_assets.sync.deliveries import unpack
from sediment_resources.inputs import InputFile

log = logging.getLogger("sediment")


def waiting(store: Store) -> list[str]:
    """The keys of the deliveries, the oldest first."""
    return [entry.key for entry in sorted(store.objects.entries(INBOX), key=lambda entry: entry.modified)]


def _with_sender(readings: Iterator[Reading], key: str) -> Iterator[Reading]:
    """The prefix says who sent it, which a delivery cannot forge. A person can then be quarantined."""
    for reading in readings:
        match reading, key.split("/"):
            case Record("session_repositories", {"session_id": str(session)}), [_, sender, _, *_]:
                yield author_link(session, sender)
        yield reading


def receive(store: Store) -> tuple[Summary, list[str]]:
    """Also gives the deliveries that cannot be read to their end, which stay."""
    keys, intake, read, broken = waiting(store), Intake(store), [], []
    for number, key in enumerate(keys, 1):
        log.info("reading delivery %d of %d", number, len(keys))
        file, failures = InputFile(store.objects, key, named=True), intake.summary.rejected["unreadable_file"]
        try:
            store.objects.open(key).close()
        except FileNotFoundError:  # another reader has taken it in
            continue
        intake.add(file.name, _with_sender(unpack(open_source(file)), key))
        if intake.summary.rejected["unreadable_file"] > failures:
            broken.append(file.name)
        else:
            read.append(key)
    summary = intake.flush()
    summary.files.update(["delivered"] * len(read))
    store.objects.delete(read)
    return summary, broken


def take_arrivals(store: Store) -> tuple[Summary, list[str]]:
    """The inbox, and then the landing folder if there is one."""
    summary, broken = receive(store)
    landed, unread = ingest_landing(store) if store.settings.landing else (Summary(), [])
    return summary + landed, broken + unread
