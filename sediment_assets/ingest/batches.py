"""Store a batch of facts. Writers may race or die at any point: each commit is whole and judged against the table."""

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.admission import MESSAGE_LISTS
from sediment_assets.facts.catalog import LATER_READINGS, LOGGED, stored_schema
from sediment_assets.facts.dedup import IDENTITY, Verdict, judge, lacks_push, overtaken
from sediment_assets.facts.readings import identify
from sediment_assets.facts.records import Line, Unreadable
from sediment_assets.facts.rejects import reject_row
from sediment_assets.facts.shared_text import SharedText
from sediment_assets.ingest.erased import Gate
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.canonical import CALL_TABLES

CONFLICTS = {
    "conflict": "a stored fact has its id or its natural key, but describes another event",
    "unsourced": "no stored push has its source_push_id and its repository id; ingest that push, then this file again",
    "overtaken": "a later order for its fact, by quarantine_revision, is already stored",
}


class Written(NamedTuple):
    stored: Counter[str]
    redelivered: Counter[str]
    conflicts: list[Row]
    erased: int = 0


class Arrival(NamedTuple):
    row: Row
    file: str
    line: Line


def _frame(table: str, rows: Iterable[Row], columns: Iterable[str] | None = None) -> pl.DataFrame:
    schema = stored_schema(table)
    wanted = pl.Schema({name: schema[name] for name in columns or schema if name in schema})
    kind = pa.struct(wanted.to_arrow(compat_level=pl.CompatLevel.oldest()))
    return pl.DataFrame(pa.RecordBatch.from_struct_array(pa.array(list(rows), kind)))


def _as_blocks_read(table: str, rows: list[Row]) -> list[Row]:
    """In the order in which builds cut sessions into blocks, so that a block lies in few pieces of each file."""
    if "session_id" not in LOGGED[table].model_fields:
        return rows
    day = pl.col(clock := LOGGED[table].clock_field).min().over("session_id").dt.date()
    order = pl.arg_sort_by(day, pl.col("session_id").hash(), maintain_order=True)
    return [rows[place] for place in _frame(table, rows, ["session_id", clock]).select(order).to_series()]


class Batch:
    def __init__(self, store: Store) -> None:
        self.store, self.shared, self.size = store, SharedText(), 0
        self.arrivals: defaultdict[str, list[Arrival]] = defaultdict(list)
        self.rejects: list[Row] = []
        self._written = Written(Counter(), Counter(), [])
        self._gate = Gate(weakref.proxy(self))  # in a cycle, written batches would pile up until a collection

    def write(self) -> Written:
        self.arrivals["quarantine_records"].sort(key=lambda arrival: arrival.row["source_revision"] or math.inf)
        for table in LOGGED:
            if arrivals := self.arrivals[table]:
                self._settle(table, arrivals, *self._gate.through(partial(self._append, table, arrivals)))
        if self._written.conflicts:
            self.rejects += self._written.conflicts
            self._gate.screen()
        if self.rejects:
            self._gate.through(partial(self._append_distinct, "rejects", "reject_id", self.rejects))
        return self._written._replace(erased=self._gate.kept_out)

    def _append(self, table: str, arrivals: list[Arrival]) -> tuple[list[Verdict], list[Row | None]]:
        """The verdict on each row, and what it is as a later reading, if it betters a stored one."""
        id_field = LOGGED[table].id_field
        verdicts: list[Verdict] = []
        betters: list[Row | None] = [None] * len(arrivals)

        def choose(stored: pl.LazyFrame) -> pl.DataFrame:
            self._gate.check()
            # It is opened after `stored`, so it lacks nothing; and if it has more, the commit is lost.
            rows, find = [arrival.row for arrival in arrivals], self.store.lookup(table).find
            if table in LATER_READINGS and any("rank" in row for row in rows):
                rows, betters[:] = identify(table, rows, find, self.store.lookup(LATER_READINGS[table]).find)
            keys = _frame(table, rows, [id_field, "natural_key", "agreement", "source_push_id", *IDENTITY])
            unsourced = lacks_push(keys, self.store.lookup("pushes").find) if "source_push_id" in keys else None
            verdicts[:] = judge(keys, find, id_field, unsourced)
            if table == "quarantine_records":
                late = zip(verdicts, overtaken(_frame(table, rows), stored), strict=True)
                verdicts[:] = ["overtaken" if is_late and was == "stored" else was for was, is_late in late]
            new = _as_blocks_read(table, [row for row, was in zip(rows, verdicts, strict=True) if was == "stored"])
            if table in CALL_TABLES:
                self._append_text(new)
            if table == "quarantine_records":
                revision = stored.select(pl.len()).collect().item()
                new = [row | {"revision": number} for number, row in enumerate(new, revision + 1)]
            return _frame(table, new)

        if arrivals:  # an erasure may have taken them all
            self.store.table(table).append(choose)
        return verdicts, betters

    def _append_text(self, calls: list[Row]) -> None:
        """Store what the calls refer to, and only that: a batch also holds text of calls that do not land."""
        for table, columns in (("messages", MESSAGE_LISTS), ("raw_fragments", ("raw",))):
            hashes = dict.fromkeys(chain.from_iterable(call[column] for call in calls for column in columns))
            self._append_distinct(table, "hash", self.shared.select(table, hashes))

    def _append_distinct(self, table: str, key: str, rows: list[Row]) -> None:
        if rows:
            batch = _frame(table, rows).unique(key, keep="first", maintain_order=True)

            def choose(_: pl.LazyFrame) -> pl.DataFrame:
                self._gate.check()
                known = self.store.lookup(table).find(key, batch[key]).select(key).collect()[key]
                return batch.filter(~pl.col(key).is_in(known.implode()))

            self.store.table(table).append(choose)

    def _settle(self, table: str, arrivals: list[Arrival], verdicts: list[Verdict], betters: list[Row | None]) -> None:
        for (_, file, line), verdict, better in zip(arrivals, verdicts, betters, strict=True):
            if verdict == "stored":
                self._written.stored[table] += 1
            elif verdict != "redelivered":
                self._written.conflicts.append(
                    reject_row(file, Unreadable("conflict", CONFLICTS[verdict], line, table))
                )
            elif better:
                self.arrivals[LATER_READINGS[table]].append(Arrival(better, file, line))
            else:
                self._written.redelivered[table] += 1
