"""A Delta table. Data files are written here, since deltalake's own writer does not bound its memory."""

import hashlib
import json
import random
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from sediment_resources.errors import ResourceError
from sediment_resources.objects import Objects

ATTEMPTS = 60
DICTIONARY_BYTES = 2**27  # room for every distinct text of a row group, so that repeats cost only an index
SPOOLED_BYTES = 2**24
GROUP_ROWS = 2**11
"""In a row group of an append-only table: the least that is read to get one row."""
ADDED_IN = "added_in_version"
"""A column of every append-only table. With it an old version is a filter of the latest, whose files may be merged."""
_APPENDS = "sediment"
_FORGIVING = pl.ScanCastOptions(missing_struct_fields="insert", extra_struct_fields="ignore")


class DataFile(NamedTuple):
    """A Parquet file in a table's folder. Readers see it once it is committed."""

    name: str
    size: int
    rows: int

    @property
    def checksum(self) -> str | None:
        """What its name says of its bytes. Files that were merged, and those of format 1, say nothing."""
        return found[1] if (found := re.search(r"\.([0-9a-f]{32})\.parquet$", self.name)) else None

    @property
    def content(self) -> str:
        """What its writer said that it holds."""
        return self.name.removeprefix("part-").partition("-")[0]

    @property
    def piece_rows(self) -> int:
        """How many rows are best read at once. A file that was written whole has a single row group."""
        return max(self.rows, 1) if self.content == "whole" else GROUP_ROWS

    def action(self, changes: bool = True) -> AddAction:
        return AddAction(
            self.name, self.size, {}, int(time.time() * 1000), changes, json.dumps({"numRecords": self.rows})
        )


class Version(NamedTuple):
    """A table as one commit left it, and what the writer said of its content."""

    number: int
    files: list[DataFile]
    label: str | None


class Commit(NamedTuple):
    number: int
    added: set[str]
    label: str | None


def _attempts() -> Iterator[None]:
    for attempt in range(ATTEMPTS):
        yield
        time.sleep(random.uniform(0, min(0.02 * 2**attempt, 1)))
    raise ResourceError("a table is being written by too many others at once; run the command again")


def checksum_of(stream: IO[bytes]) -> str:
    return str(hashlib.file_digest(stream, "sha256").hexdigest()[:32])  # type: ignore[call-overload]


def _file_name(content: str, checksum: str) -> str:
    return f"part-{content}-{uuid.uuid4().hex[:16]}.{checksum}.parquet"


def _files(table: DeltaTable) -> list[DataFile]:
    actions = pl.DataFrame(table.get_add_actions())
    return sorted(DataFile(*file) for file in actions.select("path", "size_bytes", "num_records").iter_rows())


class Table:
    def __init__(self, objects: Objects, path: str, schema: pl.Schema, *, append_only: bool = False) -> None:
        self.objects, self.path, self.schema, self.append_only = objects, path, schema, append_only
        self.uri = objects.table_uri(path)
        self.columns = pl.Schema({**schema, ADDED_IN: pl.Int64()}) if append_only else schema

    def open(self, version: int | None = None) -> DeltaTable:
        """The table at a version, or at its latest. It is created if it is not there."""
        try:
            return DeltaTable(self.uri, version=version)
        except TableNotFoundError:
            # Builds pin old versions, which the default clean-up of the log would break after 30 days.
            properties = {"delta.enableExpiredLogCleanup": "false", "delta.appendOnly": str(self.append_only).lower()}
            try:
                return DeltaTable.create(self.uri, self.columns.to_arrow(), mode="ignore", configuration=properties)
            except DeltaError:
                if not DeltaTable.is_deltatable(self.uri):  # else another writer created it first
                    raise
                return DeltaTable(self.uri)

    def _absent(self) -> bool:
        return self.objects.read_only and not self.objects.keys(f"{self.path}/_delta_log")

    def version(self) -> int:
        """The last version that appended rows. Compaction does not move it."""
        return 0 if self._absent() else self.open().transaction_version(_APPENDS) or 0

    def digest(self, version: int) -> str | None:
        """A name for all that was appended up to a version, whose number a restored table would use again."""
        try:
            return (self._label(version) or self.actions(version, "add")[0]["path"]) if version else ""
        except (FileNotFoundError, IndexError):
            return None

    def scan(self, version: int | None = None) -> pl.LazyFrame:
        if self._absent():
            return pl.LazyFrame(schema=self.schema)
        table = self.open(None if self.append_only else version)
        return self._scan(table, version if self.append_only else None)

    def _scan(self, table: DeltaTable, until: int | None = None) -> pl.LazyFrame:
        rows = self._read(sorted(uri.rpartition("/")[2] for uri in table.file_uris()))
        if until is not None and until < (table.transaction_version(_APPENDS) or 0):
            rows = rows.filter(pl.col(ADDED_IN) <= until)
        return rows.select(self.schema.names())

    def read(self, files: Sequence[DataFile]) -> pl.LazyFrame:
        """Every column of some of its files, in their order."""
        return self._read([file.name for file in files])

    def _read(self, names: Sequence[str]) -> pl.LazyFrame:
        if not names:
            return pl.LazyFrame(schema=self.columns)
        return pl.scan_parquet(  # files of another release may have fewer columns, or more
            [self.objects.uri(f"{self.path}/{name}") for name in names],
            schema=self.columns,
            missing_columns="insert",
            extra_columns="ignore",
            cast_options=_FORGIVING,
            glob=False,
            hive_partitioning=False,
        )

    def contents(self) -> tuple[int, list[DataFile]]:
        """The last version that appended rows, and the files."""
        if self._absent():
            return 0, []
        return (table := self.open()).transaction_version(_APPENDS) or 0, _files(table)

    def rewritten(self, since: int, until: int) -> bool:
        """Whether a commit in between changed stored rows. Compaction removes files too, but counts as no append."""
        versions = range(since + 1, until + 1)
        return any(self.actions(version, "remove") and self.actions(version, "txn") for version in versions)

    def files(self, version: int | None = None) -> list[DataFile]:
        return [] if self._absent() else _files(self.open(version))

    def actions(self, version: int, kind: str) -> list[dict[str, Any]]:
        """One kind of entry in one commit: the only reading of the log that is not deltalake's.

        That library reads no commit without replaying the log, and does not say which files one added or removed.
        docs/concepts/architecture.md gives the cost.
        """
        lines = self.objects.get(f"{self.path}/_delta_log/{version:020}.json").splitlines()
        return [action[kind] for action in map(json.loads, lines) if kind in action]

    def latest(self) -> Version:
        return self._described(self.open())

    def last_commit(self) -> Commit:
        """Much quicker than `latest`, since it does not replay the log. Without a readable one, its number is -1."""
        names = (re.search(r"/(\d{20})\.json$", key) for key in self.objects.keys(f"{self.path}/_delta_log"))
        number = max((int(name[1]) for name in names if name), default=-1)
        try:
            return Commit(number, {file["path"] for file in self.actions(number, "add")}, self._label(number))
        except (FileNotFoundError, ValueError):
            return Commit(-1, set(), None)

    def _label(self, version: int) -> str | None:
        return next((info.get("label") for info in self.actions(version, "commitInfo")), None)

    def _described(self, table: DeltaTable) -> Version:
        return Version(table.version(), _files(table), self._label(table.version()))

    def write(self, row_groups: Iterable[pa.Table], content: str = "whole") -> list[DataFile]:
        """Write one data file, or none if there are no rows. Text columns may be dictionary-encoded."""
        groups = (group for group in row_groups if group.num_rows)
        if (group := next(groups, None)) is None:
            return []
        rows = 0
        with tempfile.SpooledTemporaryFile(SPOOLED_BYTES) as stream:
            options = {"compression": "zstd", "compression_level": 3, "dictionary_pagesize_limit": DICTIONARY_BYTES}
            with pq.ParquetWriter(
                stream, group.schema, store_schema=False, write_statistics=False, **options
            ) as writer:
                while group is not None:
                    writer.write_table(group)
                    rows += group.num_rows
                    group = next(groups, None)
            stream.seek(0)
            name = _file_name(content, checksum_of(stream))
            stream.seek(0)
            with self.objects.create(f"{self.path}/{name}") as stored:
                shutil.copyfileobj(stream, stored)
            return [DataFile(name, stream.tell(), rows)]

    def write_grouped(self, rows: pl.DataFrame) -> list[DataFile]:
        """Write a file of an append-only table."""
        groups = rows.select(self.columns.names()).cast(self.columns).rechunk().iter_slices(GROUP_ROWS)
        return self.write((group.to_arrow() for group in groups), "grouped")

    def append(self, choose: Callable[[pl.LazyFrame], pl.DataFrame]) -> pl.DataFrame:
        """Append the rows that `choose` picks, given the stored ones. If another writer is first, it picks again."""
        for _ in _attempts():
            table = self.open()
            if (rows := choose(self._scan(table))).is_empty():
                break
            if not self._widened(table):
                version = table.version() + 1
                files = self.write_grouped(rows.with_columns(pl.lit(version).alias(ADDED_IN)))
                if self._extend(table, files):
                    break
                self.objects.delete(f"{self.path}/{file.name}" for file in files)  # it may have lost to an erasure
        return rows

    def swap(self, files: Mapping[DataFile, Sequence[DataFile]]) -> None:
        """Put each file's successors in its place, unless it has been merged away. This counts as an append."""
        for _ in _attempts():
            gone = sorted(files.keys() & _files(table := self.open()))
            if not gone or self._extend(table, [new for file in gone for new in files[file]], gone):
                break

    def _extend(self, table: DeltaTable, files: Sequence[DataFile], gone: Sequence[DataFile] = ()) -> bool:
        before = self.digest(table.transaction_version(_APPENDS) or 0)
        so_far = " ".join(map(str, [before, *(file.checksum for file in files), *(file.name for file in gone)]))
        label = {"label": hashlib.sha256(so_far.encode()).hexdigest()[:32]}
        appended = [Transaction(_APPENDS, table.version() + 1)]
        return self._commit(table, files, "append", gone, app_transactions=appended, custom_metadata=label)

    def _widened(self, table: DeltaTable) -> bool:
        """Add the columns that a table of an earlier release lacks, if any. The handle is then out of date."""
        stored = pa.schema(table.schema().to_arrow())
        if (
            pa.unify_schemas([stored, pa.schema((wanted := Schema.from_arrow(self.columns.to_arrow())).to_arrow())])
            == stored
        ):
            return False
        with suppress(CommitFailedError):
            table.alter.add_columns(wanted.fields)
        return True

    def replace(self, files: Sequence[DataFile], label: str | None = None) -> int:
        """Make these files the whole table, in one commit, and return its version."""
        return self.replace_by(lambda _: (files, label))

    def replace_by(self, choose: Callable[[Version], tuple[Sequence[DataFile], str | None] | None]) -> int:
        """The same, with the files and label that `choose` picks, if any. After a lost race, it picks again."""
        for _ in _attempts():
            latest = self._described(table := self.open())
            if (chosen := choose(latest)) is None:
                return latest.number
            files, label = chosen
            # One commit may not both remove and add a file, and only one that overwrites may change the columns.
            kept, metadata = {*files} & {*latest.files}, {"label": label} if label else None
            new, gone = [file for file in files if file not in kept], {*latest.files} - kept if kept else ()
            if self._commit(table, new, "append" if kept else "overwrite", gone, custom_metadata=metadata):
                break
        return latest.number + 1

    def rewrite(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> bool:
        """Replace the rows of a small table by what `change` makes of them, and say whether that differs."""
        for _ in _attempts():
            stored = self._scan(table := self.open()).collect()
            if same := (rows := change(stored)).equals(stored):
                break
            if self._commit(table, self.write([rows.cast(self.schema).rechunk().to_arrow()]), "overwrite"):
                break
        return not same

    def fence(self) -> None:
        """Commit nothing, so that every append that is under way starts again with a new file."""
        for _ in _attempts():
            if self._commit(self.open(), [], "append"):
                break

    def _commit(
        self, table: DeltaTable, files: Sequence[DataFile], mode: str, gone: Iterable[DataFile] = (), **properties: Any
    ) -> bool:
        """Write the version after the handle's, unless someone else has. Without a schema, the stored one stays."""
        changes = not (self.append_only and gone)  # Delta lets such a table lose a file only as in a merge
        removals = [RemoveAction(file.name, changes, int(time.time() * 1000), file.size, {}) for file in gone]
        try:
            table.create_write_transaction(
                [*(file.action(changes) for file in files), *removals],
                mode,
                self.columns.to_arrow() if self.schema else table.schema(),
                commit_properties=CommitProperties(max_commit_retries=0, **properties),
            )
        except CommitFailedError:
            if self.open().version() == table.version():  # no one was first, so the store itself has failed
                raise
            return False
        return True
