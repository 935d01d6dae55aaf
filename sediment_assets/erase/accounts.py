"""What an erasure touches and what it cannot, as the user is told."""

from collections.abc import Iterator
from typing import NamedTuple

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.pins import pins
from sediment_assets.engine.quarantine.erasures import key_of
from sediment_assets.erase.published import is_kept
from sediment_assets.erase.search import files_holding
from sediment_assets.erase.subjects import Subject
from sediment_assets.facts.erasures import Erasure, texts_of
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.sync.inbox import waiting
from sediment_resources.objects import Bucket

ALWAYS = "current/, staging, the inbox, Dagster's logs, and the earlier versions and the logs of the Delta tables"


class Account(NamedTuple):
    erasure: str
    kind: str
    reason: str
    facts: dict[str, int]
    sessions: list[str]
    partly: list[str]
    builds: list[str]
    pinned: list[str]
    bundles: list[str]
    memories: list[str]
    waiting: int
    """The deliveries in the inbox, which only `--apply` takes in and looks at."""
    not_reached: list[str]
    searched: bool
    still_held: list[str]
    """The files in which a search after the erasure found the text."""


def _not_reached(store: Store, erasure: Erasure) -> Iterator[str]:
    yield from (f"the session {key}, which opens with the same history" for key in erasure.reach.relatives)
    yield from (f"the files exported to {folder}" for folder in erasure.reach.exports)
    yield from (f"the bundle {place}" for place in erasure.reach.bundles if not is_kept(store, place))
    yield "the transcripts and logs that were read, also on laptops and in SEDIMENT_LANDING"
    yield "git history, with its Entire checkpoints, in clones, on the forge and in the mirrors"
    if not store.settings.chroma and store.objects.keys("cursors/chroma"):
        yield "the memory store, since SEDIMENT_CHROMA is not set"
    if isinstance(store.objects, Bucket):
        yield "the bucket's old object versions and replicas, and what other machines have cached"
    yield "backups, copies of files, and trained models"


def account_of(store: Store, erasure: Erasure, subject: Subject | None) -> Account:
    """A text that has been erased is searched for again, in every file."""
    reach, searched = erasure.reach, erasure.kind == "text" and erasure.stage == "done"
    texts = Texts(subject.texts) if subject else texts_of([erasure], key_of(store))
    return Account(
        erasure=erasure.name,
        kind=erasure.kind,
        reason=erasure.reason,
        facts={table: len(ids) for table, ids in reach.facts.items()},
        sessions=reach.sessions,
        partly=sorted({*reach.touched} - {*reach.sessions}),
        builds=reach.builds,
        pinned=[key for key in pins(store) if key in reach.builds],
        bundles=[place for place in reach.bundles if is_kept(store, place)],
        memories=reach.documents,
        waiting=len(waiting(store)),
        not_reached=list(_not_reached(store, erasure)),
        searched=searched,
        still_held=files_holding(store.objects, texts) if searched else [],
    )
