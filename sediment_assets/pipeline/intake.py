"""Store records in batches. Writers may race or die at any point: each commit is whole and judged against the table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from sediment_assets.contracts.codec import Row
from sediment_assets.contracts.facts import LOGGED, stored_schema
from sediment_assets.ingest.admission import MESSAGE_LISTS, Admission, as_continuation, reject_row
from sediment_assets.ingest.dedup import IDENTITY, Verdict, judge, lacks_push
from sediment_assets.ingest.shared_text import SharedText
from sediment_assets.pipeline.store import DEFAULT_ORG_ID, Store
from sediment_assets.sources.canonical import CALL_TABLES
from sediment_assets.sources.records import Ignored, Line, Reading, Record, Unreadable

BATCH_BYTES = 2**27
ROW_BYTES = 2048  # about what a row costs in memory beside its text
SHOWN_REJECTS = 10
CONFLICTS = {
    "conflict": "a stored fact has its id or its natural key, but describes another event",
    "unsourced": "no stored push has its source_push_id and its repository id; ingest that push, then this file again",
}
log = logging.getLogger("sediment")


@dataclass
class Summary:
    stored: Counter[str] = field(default_factory=Counter)
    redelivered: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)


class Arrival(NamedTuple):
    row: Row
    file: str
    line: Line


def _frame(table: str, rows: Iterable[Row], columns: Iterable[str] | None = None) -> pl.DataFrame:
    schema = stored_schema(table)
    wanted = pl.Schema({name: schema[name] for name in columns or schema if name in schema})
    return pl.DataFrame(pa.Table.from_pylist(list(rows), wanted.to_arrow(compat_level=pl.CompatLevel.oldest())))


class Intake:
    """Feed it with `add`, and end with `flush`."""

    def __init__(self, store: Store, batch_bytes: int | None = BATCH_BYTES) -> None:
        self.store, self.summary, self._org_id = store, Summary(), store.org_id
        self._batch_bytes = batch_bytes
        self._longest: dict[str, int] = {}
        self._reset()

    def _reset(self) -> None:
        self._arrivals: defaultdict[str, list[Arrival]] = defaultdict(list)
        self._rejects: list[Row] = []
        self._shared, self._size = SharedText(), 0

    def add(self, file: str, readings: Iterable[Reading]) -> int:
        """Take in one file's readings, and return how many of them were records, good or bad."""
        admission, count = Admission(), 0
        for reading in readings:
            if isinstance(reading, Ignored):
                self.summary.ignored[reading.what] += 1
                continue
            count += 1
            self._size += len(reading.line.text) + ROW_BYTES
            if isinstance(reading, Unreadable):
                self._reject(file, reading)
            elif self._seen_as_long(reading):
                self.summary.redelivered[reading.table] += 1
            else:
                self._admit(file, reading, admission)
            if self._batch_bytes and self._size + self._shared.size > self._batch_bytes:
                self.flush()
                log.info("%s: line %d", file, reading.line.number)
        return count

    def _seen_as_long(self, record: Record) -> bool:
        """Copies of a transcript overlap, so most of their calls need no second look."""
        return record.source_lines is not None and record.source_lines <= self._longest.get(
            record.fields["inference_call_id"], -1
        )

    def _admit(self, file: str, record: Record, admission: Admission) -> None:
        record = record._replace(fields={"org_id": self._org_id or DEFAULT_ORG_ID} | record.fields)
        row = admission.admit(record, self._shared)
        if isinstance(row, Unreadable):
            self._reject(file, row)
            return
        self._org_id = self._org_id or self.store.claim(row["org_id"])
        if row["org_id"] != self._org_id:
            detail = f"it is of the organisation {row['org_id']}, and this lakehouse serves {self._org_id}"
            self._reject(file, Unreadable("other_organisation", detail, record.line, record.table))
            return
        self._arrivals[record.table].append(Arrival(row, file, record.line))
        self._size += 32 * len(row.get("input_messages", ()))
        if record.source_lines is not None:
            self._longest[record.fields["inference_call_id"]] = record.source_lines

    def _reject(self, file: str, bad: Unreadable) -> None:
        self._rejects.append(row := reject_row(file, bad))
        self.summary.rejected[bad.reason] += 1
        if self.summary.rejected.total() <= SHOWN_REJECTS:
            log.warning("%s, line %d: %s", file, bad.line.number, row["detail"])

    def flush(self) -> Summary:
        for table in LOGGED:
            if arrivals := self._arrivals[table]:
                self._settle(table, arrivals, self._append(table, arrivals))
        self._append_distinct("rejects", "reject_id", self._rejects)
        self._reset()
        return self.summary

    def _append(self, table: str, arrivals: list[Arrival]) -> list[Verdict]:
        rows, id_field = [arrival.row for arrival in arrivals], LOGGED[table].id_field
        keys = _frame(table, rows, [id_field, "natural_key", "agreement", "source_push_id", *IDENTITY])
        unsourced = lacks_push(keys, self.store.table("pushes").scan()) if "source_push_id" in keys else None
        verdicts: list[Verdict] = []

        def choose(stored: pl.LazyFrame) -> pl.DataFrame:
            verdicts[:] = judge(keys, stored, id_field, unsourced)
            new = [row for row, verdict in zip(rows, verdicts, strict=True) if verdict == "stored"]
            if table in CALL_TABLES:
                self._append_text(new)
            if table == "quarantine_records":
                revision = stored.select(pl.len()).collect().item()
                new = [row | {"revision": number} for number, row in enumerate(new, revision + 1)]
            return _frame(table, new)

        self.store.table(table).append(choose)
        return verdicts

    def _append_text(self, calls: list[Row]) -> None:
        """Store what the calls refer to, and only that: a batch also holds text of calls that do not land."""
        for table, columns in (("messages", MESSAGE_LISTS), ("raw_fragments", ("raw",))):
            hashes = dict.fromkeys(digest for call in calls for column in columns for digest in call[column])
            self._append_distinct(table, "hash", self._shared.select(table, hashes))

    def _append_distinct(self, table: str, key: str, rows: list[Row]) -> None:
        if rows:
            batch = _frame(table, rows).unique(key, keep="first", maintain_order=True)
            among = pl.col(key).is_in(batch[key].implode())
            self.store.table(table).append(
                lambda stored: batch.filter(
                    ~pl.col(key).is_in(stored.select(key).filter(among).collect()[key].implode())
                )
            )

    def _settle(self, table: str, arrivals: list[Arrival], verdicts: list[Verdict]) -> None:
        known = self._stored_readings(arrivals, verdicts) if table == "inference_calls" else {}
        for (row, file, line), verdict in zip(arrivals, verdicts, strict=True):
            session_id, lines = known.get(row.get("inference_call_id"), (None, None))
            if verdict == "stored":
                self.summary.stored[table] += 1
            elif verdict != "redelivered":
                self._reject(file, Unreadable("conflict", CONFLICTS[verdict], line, table))
            elif lines and (row["source_lines"] or 0) > lines:
                longer = as_continuation(row | {"session_id": session_id})
                self._arrivals["call_continuations"].append(Arrival(longer, file, line))
            else:
                self.summary.redelivered[table] += 1

    def _stored_readings(self, arrivals: list[Arrival], verdicts: list[Verdict]) -> dict[str | None, tuple[str, int]]:
        """The session and length that each redelivered transcript call was first stored with."""
        again = [
            arrival.row["inference_call_id"]
            for arrival, verdict in zip(arrivals, verdicts, strict=True)
            if verdict == "redelivered" and arrival.row["source_lines"]
        ]
        if not again:
            return {}
        stored = self.store.table("inference_calls").scan().filter(pl.col("inference_call_id").is_in(again))
        readings = stored.select("inference_call_id", "session_id", "source_lines").collect()
        return {call_id: (session_id, lines) for call_id, session_id, lines in readings.iter_rows()}
