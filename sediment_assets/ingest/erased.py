"""Keep what was erased out of a batch, also if the erasure comes while the batch is being written."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import polars as pl
from deltalake.exceptions import DeltaError

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.quarantine.erasures import FOLDER, all_erasures, key_of
from sediment_assets.facts.barrier import Barrier
from sediment_assets.facts.catalog import LOGGED, Reject
from sediment_assets.facts.erasures import NAMED_TOOLS
from sediment_assets.facts.masking import masked_row, masked_shared, referring_to, strings_in
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.canonical import CALL_TABLES
from sediment_resources.objects import Entry

if TYPE_CHECKING:
    from sediment_assets.ingest.batches import Batch

ATTEMPTS = 20
T = TypeVar("T")


class _Overtaken(Exception):
    pass


@lru_cache(1)
def _barrier(store: Store, listing: tuple[Entry, ...]) -> Barrier:
    """One for all the batches of a command, which so share what it learns."""
    return Barrier(all_erasures(store), key_of(store))


def _calls(batch: "Batch") -> Iterator[Row]:
    return (each.row for table in CALL_TABLES for each in batch.arrivals.get(table, ()))


def _responses(batch: "Batch") -> set[str]:
    return {call["model_call_id"] for call in _calls(batch)}


def _offered(batch: "Batch") -> set[str]:
    """The lists of tools that its calls name."""
    fragments = batch.shared.select("raw_fragments", {digest for call in _calls(batch) for digest in call["raw"]})
    named = {found for row in fragments for found in re.findall(NAMED_TOOLS, row["text"])}
    return named | {each.row["definitions_id"] for each in batch.arrivals.get("tool_offers", ())}


def _keep_out(batch: "Batch", barrier: Barrier) -> int:
    arrivals, before = batch.arrivals, sum(map(len, batch.arrivals.values())) + len(batch.rejects)
    barrier.learn((each.row for each in chain(*arrivals.values())), batch.shared.rows["messages"])
    offered, responses = _offered(batch), _responses(batch)
    for table, listed in arrivals.items():
        listed[:] = [each for each in listed if not barrier.keeps_out(table, each.row)]
    if offers := arrivals.get("tool_offers"):
        gone = responses - _responses(batch)
        offers[:] = [each for each in offers if each.row["model_call_id"] not in gone]
    if tools := arrivals.get("tool_definitions"):  # a list may be another session's too
        gone = (barrier.tools | offered) - _offered(batch)
        tools[:] = [each for each in tools if each.row["definitions_id"] not in gone]
    batch.rejects[:] = [row for row in batch.rejects if not barrier.keeps_out_reject(row)]
    return before - sum(map(len, arrivals.values())) - len(batch.rejects)


def _mask(batch: "Batch", texts: Texts) -> None:
    rows = chain((each.row for each in chain(*batch.arrivals.values())), batch.rejects)
    shared = (row["text"] for stored in batch.shared.rows.values() for row in stored.values())
    if not (texts := texts and texts.among(chain(shared, *map(strings_in, rows)))):
        return
    renamed = {}
    for table, stored in batch.shared.rows.items():
        for digest in [digest for digest, row in stored.items() if texts.found_in(row["text"])]:
            row = masked_shared(table, stored[digest], texts)
            stored[row["hash"]], renamed[digest] = row, row["hash"]
    for table, listed in batch.arrivals.items():
        for place, each in enumerate(listed):
            row = masked_row(LOGGED[table], each.row, texts)
            listed[place] = each._replace(row=referring_to(row, renamed) if table in CALL_TABLES else row)
    batch.rejects[:] = [masked_row(Reject, row, texts) for row in batch.rejects]


class Gate:
    """An erasure stores its record, and then commits to every table. So a commit that began with `check` and wins
    either came before the erasure, which then finds it, or was screened by its record.
    """

    def __init__(self, batch: "Batch") -> None:
        self._batch, self._screened_by = batch, tuple[Entry, ...]()
        self.kept_out = 0

    def _listing(self) -> tuple[Entry, ...]:
        return tuple(self._batch.store.objects.entries(FOLDER))

    def check(self) -> None:
        if self._listing() != self._screened_by:
            raise _Overtaken

    def screen(self) -> None:
        if self._screened_by:
            barrier = _barrier(self._batch.store, self._screened_by)
            self.kept_out += _keep_out(self._batch, barrier)
            _mask(self._batch, barrier.texts)

    def through(self, write: Callable[[], T]) -> T:
        """Write until no erasure gets in between, nor deletes a file that is being read or written."""
        attempts = 0
        while True:
            if (listing := self._listing()) != self._screened_by:
                self._screened_by = listing
                self.screen()
            try:
                return write()
            except _Overtaken:
                pass
            except (OSError, DeltaError, pl.exceptions.PolarsError):
                erasing = any(erasure.stage != "done" for erasure in all_erasures(self._batch.store))
                if (attempts := attempts + 1) > ATTEMPTS or not (erasing or self._listing() != listing):
                    raise
