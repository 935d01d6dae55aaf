"""A Delta table. Data files are written here, since deltalake's own writer does not bound its memory."""

import json
import random
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction

from sediment_resources.errors import ResourceError
from sediment_resources.objects import Objects

ATTEMPTS = 60
DICTIONARY_BYTES = 2**27  # room for every distinct text of a row group, so that repeats cost only an index


class DataFile(NamedTuple):
    """A Parquet file in a table's folder. Readers see it once it is committed."""

    name: str
    size: int
    rows: int

    def action(self) -> AddAction:
        return AddAction(self.name, self.size, {}, int(time.time() * 1000), True, json.dumps({"numRecords": self.rows}))


def _attempts() -> Iterator[None]:
    for attempt in range(ATTEMPTS):
        yield
        time.sleep(random.uniform(0, min(0.02 * 2**attempt, 1)))
    raise ResourceError("a table is being written by too many others at once; run the command again")


class Table:
    def __init__(self, objects: Objects, path: str, schema: pl.Schema, *, append_only: bool = False) -> None:
        self.objects, self.path, self.schema, self.append_only = objects, path, schema, append_only
        self.uri = objects.uri(path)

    def open(self, version: int | None = None) -> DeltaTable:
        """The table at a version, or at its latest. It is created if it is not there."""
        try:
            return DeltaTable(self.uri, version=version)
        except TableNotFoundError:
            # Builds pin old versions, which the default clean-up of the log would break after 30 days.
            properties = {"delta.enableExpiredLogCleanup": "false", "delta.appendOnly": str(self.append_only).lower()}
            try:
                return DeltaTable.create(self.uri, self.schema.to_arrow(), mode="ignore", configuration=properties)
            except DeltaError:
                if not DeltaTable.is_deltatable(self.uri):  # else another writer created it first
                    raise
                return DeltaTable(self.uri)

    def scan(self, version: int | None = None) -> pl.LazyFrame:
        return self._scan(self.open(version))

    def _scan(self, table: DeltaTable) -> pl.LazyFrame:
        names = sorted(uri.rpartition("/")[2] for uri in table.file_uris())
        if not names:
            return pl.LazyFrame(schema=self.schema)
        files = [f"{self.uri}/{name}" for name in names]
        return pl.scan_parquet(files, schema=self.schema, missing_columns="insert", glob=False, hive_partitioning=False)

    def files(self, version: int | None = None) -> list[DataFile]:
        actions = pl.DataFrame(self.open(version).get_add_actions())
        return sorted(DataFile(*file) for file in actions.select("path", "size_bytes", "num_records").iter_rows())

    def write(self, row_groups: Iterable[pa.Table]) -> list[DataFile]:
        """Write one data file, or none if there are no rows. Text columns may be dictionary-encoded."""
        groups = (group for group in row_groups if group.num_rows)
        if (group := next(groups, None)) is None:
            return []
        name, rows = f"part-{uuid.uuid4().hex}.parquet", 0
        with self.objects.create(f"{self.path}/{name}") as stream:
            options = {"compression": "zstd", "compression_level": 3, "dictionary_pagesize_limit": DICTIONARY_BYTES}
            with pq.ParquetWriter(
                stream, group.schema, store_schema=False, write_statistics=False, **options
            ) as writer:
                while group is not None:
                    writer.write_table(group)
                    rows += group.num_rows
                    group = next(groups, None)
            return [DataFile(name, stream.tell(), rows)]

    def append(self, choose: Callable[[pl.LazyFrame], pl.DataFrame]) -> pl.DataFrame:
        """Append the rows that `choose` picks, given the stored ones. If another writer is first, it picks again."""
        for _ in _attempts():
            table = self.open()
            rows = choose(self._scan(table))
            files = self.write([rows.select(self.schema.names()).cast(self.schema).rechunk().to_arrow()])
            if not files or self._commit(table, files, "append"):
                break
        return rows

    def replace(self, files: Sequence[DataFile]) -> int:
        """Make these files the whole table, in one commit, and return its version."""
        for _ in _attempts():
            table = self.open()
            if self._commit(table, files, "overwrite"):
                break
        return table.version() + 1

    def _commit(self, table: DeltaTable, files: Sequence[DataFile], mode: str) -> bool:
        """Write the version after the handle's, unless someone else has."""
        try:
            table.create_write_transaction(
                [file.action() for file in files],
                mode,
                self.schema.to_arrow(),
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except CommitFailedError:
            return False
        return True
