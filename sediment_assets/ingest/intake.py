"""Take in records, and count what becomes of them. One batch is written while the next is checked."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import polars as pl

from sediment_assets.engine.lakehouse.store import DEFAULT_ORG_ID, Store
from sediment_assets.errors import InputError
from sediment_assets.facts.admission import Admission
from sediment_assets.facts.readings import rank_of
from sediment_assets.facts.records import Ignored, Line, Reading, Record, Unreadable
from sediment_assets.facts.rejects import reject_row
from sediment_assets.ingest.batches import Arrival, Batch, Written
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import unescape

BATCH_BYTES = 2**27
ROW_BYTES = 2048  # about what a row costs in memory beside its text
SHOWN_REJECTS = 10
log = logging.getLogger("sediment")


@dataclass
class Summary:
    stored: Counter[str] = field(default_factory=Counter)
    redelivered: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(**{name: counts + getattr(other, name) for name, counts in vars(self).items()})


class Intake:
    """Feed it with `add`, and end with `flush`."""

    def __init__(self, store: Store, batch_bytes: int | None = BATCH_BYTES) -> None:
        self.store, self.summary, self._org_id = store, Summary(), store.org_id
        self._batch_bytes = batch_bytes
        self._best: dict[tuple[str, ...], int] = {}
        self._no_calls: dict[str, str] = {}
        self._batch, self._writer = Batch(store), ThreadPoolExecutor(1)
        self._writing: Future[Written] | None = None

    def add(self, file: str, readings: Iterable[Reading]) -> int:
        """Take in one file's readings, and return how many of them were records, good or bad."""
        admission, count = Admission(), 0
        for reading in readings:
            if isinstance(reading, Ignored):
                self.summary.ignored[reading.what] += 1
                self._no_calls.update({reading.call_id: reading.what} if reading.call_id else {})
                continue
            if self.store.holds_demo and not self._is_own_order(reading):
                raise InputError(f"{self.store.objects.root} holds the demo; set SEDIMENT_LAKEHOUSE to another folder")
            count += 1
            self._batch.size += len(reading.line.text) + ROW_BYTES
            if isinstance(reading, Unreadable):
                self._reject(file, reading)
            elif self._read_as_well(reading):
                self.summary.redelivered[reading.table] += 1
            else:
                self._admit(file, reading, admission)
            if self._batch_bytes and self._batch.size + self._batch.shared.size > self._batch_bytes:
                self._hand_over()
                log.info("%s: line %d", file, reading.line.number)
        return count

    def _is_own_order(self, reading: Record | Unreadable) -> bool:
        is_ours = isinstance(reading, Record) and reading.fields.get("org_id") in (None, self._org_id)
        return is_ours and reading.table == "quarantine_records"

    def _read_as_well(self, record: Record) -> bool:
        """Copies of a transcript overlap, so most of their calls need no second look."""
        best = record.source_lines and self._best.get((record.fields["inference_call_id"], *record.marks))
        return bool(best and best >= (rank_of(record) or 0))

    def _admit(self, file: str, record: Record, admission: Admission) -> None:
        canonical = "org_id" in record.fields  # no reader of another format knows it
        record = record._replace(fields={"org_id": self._org_id or DEFAULT_ORG_ID} | record.fields)
        row = admission.admit(record, self._batch.shared, canonical)
        if isinstance(row, Unreadable):
            self._reject(file, row)
            return
        self._org_id = self._org_id or self.store.claim(row["org_id"])
        if row["org_id"] != self._org_id:
            detail = f"it is of the organisation {row['org_id']}, and this lakehouse serves {self._org_id}"
            self._reject(file, Unreadable("other_organisation", detail, record.line, record.table))
            return
        self._batch.arrivals[record.table].append(Arrival(row, file, record.line))
        self._batch.size += 32 * len(row.get("input_messages", ()))
        if record.source_lines is not None:
            self._best[record.fields["inference_call_id"], *record.marks] = row["rank"]

    def _reject(self, file: str, bad: Unreadable) -> None:
        self._batch.rejects.append(row := reject_row(file, bad))
        self._report(row)

    def _report(self, reject: Row) -> None:
        self.summary.rejected[reject["reason"]] += 1
        if self.summary.rejected.total() <= SHOWN_REJECTS:
            log.warning("%s, line %d: %s", unescape(reject["file"]), reject["line"], reject["detail"])

    def _wait(self) -> None:
        if self._writing:
            written, self._writing = self._writing.result(), None
            self.summary.stored += written.stored
            self.summary.redelivered += written.redelivered
            self.summary.ignored += Counter(erased=written.erased)
            for conflict in written.conflicts:
                self._report(conflict)

    def _hand_over(self) -> None:
        self._wait()
        self._writing, self._batch = self._writer.submit(self._batch.write), Batch(self.store)

    def _withdrawals(self) -> Iterator[Record]:
        """Hide what was stored as a call and is none. Each is hidden once, so that a user's release holds."""
        stored = self.store.lookup("inference_calls").find("inference_call_id", pl.Series(list(self._no_calls)))
        for call_id in stored.select("inference_call_id").collect().to_series().sort():
            order = {"fact_table": "inference_calls", "fact_id": call_id, "action": "quarantine"}
            fields = {"quarantine_id": f"no-call:{call_id}", "reason": f"it is a {self._no_calls[call_id]}"}
            yield Record("quarantine_records", order | fields, Line(1, b""))

    def flush(self) -> Summary:
        if self._no_calls:
            self.add("the stored calls", self._withdrawals())
        self._hand_over()
        self._wait()
        return self.summary
