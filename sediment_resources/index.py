"""Where in a table's files the rows with a key lie. Parquet has no index, so this one is kept beside it, as a cache.

A segment covers some data files, which never change. It is a sorted array of numbers, each the start of a key's hash
and then a row, and is searched in place. Small segments are merged as they come, so their number grows slowly.
"""

import json
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sediment_resources.delta import DataFile, Table
from sediment_resources.objects import Folder

INDEXES = "staging/index"
SEGMENT_ROWS = 2**22
WORTH_ROWS, WORTH_FILES = 2**14, 8
"""Less is indexed anew by each process."""
_ROW = np.uint64(2**24 - 1)
"""The bits of an entry that hold its row."""

Numbers = NDArray[np.int64]


def starts_of(files: Sequence[DataFile]) -> Numbers:
    """The first row of each file, if they are read one after another; and then the number of rows."""
    return np.cumsum([0, *(file.rows for file in files)])


def piece_starts(files: Sequence[DataFile]) -> Numbers:
    """The same for the pieces of the files that can be read on their own."""
    starts = starts_of(files)
    pieces = (np.arange(start, start + file.rows, file.piece_rows) for start, file in zip(starts, files, strict=False))
    return np.concatenate([*pieces, starts[-1:]])


class _Segment(NamedTuple):
    files: list[DataFile]
    entries: NDArray[np.uint64]
    key: str = ""

    def rows(self, entries: NDArray[np.uint64], firsts: dict[str, int]) -> Numbers:
        """Their rows, given the first row of each file; -1 in a file that has none."""
        rows, starts = (entries & _ROW).astype(np.int64), starts_of(self.files)
        file = starts.searchsorted(rows, "right") - 1
        first = np.array([firsts.get(each.name, -1) for each in self.files])[file]
        return np.where(first < 0, -1, first + rows - starts[file])


def _firsts(files: Sequence[DataFile]) -> dict[str, int]:
    return dict(zip((file.name for file in files), starts_of(files).tolist(), strict=False))


def _merged(segments: Sequence[_Segment], live: dict[str, int]) -> _Segment:
    files = sorted({file for segment in segments for file in segment.files if file.name in live})
    firsts, parts = _firsts(files), []
    for segment in segments:
        rows = segment.rows(segment.entries, firsts)
        parts.append(((segment.entries & ~_ROW) | rows.astype(np.uint64))[rows >= 0])
    return _Segment(files, np.sort(np.concatenate(parts)))


def _is_worth_merging(old_rows: int, new_rows: int) -> bool:
    """So a row is merged only a few times in all."""
    return old_rows <= 2 * new_rows and old_rows + new_rows <= SEGMENT_ROWS


def _chunks(files: Sequence[DataFile]) -> Iterator[list[DataFile]]:
    numbers = starts_of(files)[:-1] // SEGMENT_ROWS
    return ([files[place] for place in np.flatnonzero(numbers == number).tolist()] for number in np.unique(numbers))


class Index:
    def __init__(self, table: Table, files: Sequence[DataFile], key: pl.Expr, local: Folder) -> None:
        """Segments are read from `local`, to which those of an object store are copied."""
        self._table, self._key, self._local, self._firsts = table, key, local, _firsts(files)
        self._folder = f"{INDEXES}/{table.path.rpartition('/')[2]}/{key.meta.output_name()}"
        hashing = f"{pl.__version__} {pl.Series(['probe']).hash().item()}".encode()
        self._edition = f"{zlib.crc32(key.meta.serialize() + hashing):08x}"
        self._listed = table.objects.keys(self._folder)
        self._segments = list(self._stored())
        covered = {file for segment in self._segments for file in segment.files}
        for chunk in _chunks([file for file in files if file not in covered]):
            self._add(self._of(chunk))

    def rows(self, values: pl.Series) -> tuple[Numbers, Numbers]:
        """Places among the values, each with a row that may hold it. Every piece that does hold it has such a row."""
        hashes = values.hash().to_numpy() & ~_ROW
        order = hashes.argsort()
        hashes, found = hashes[order], [np.empty((2, 0), np.int64)]
        for segment in self._segments:
            first = segment.entries.searchsorted(hashes)
            counts = segment.entries.searchsorted(hashes | _ROW, "right") - first
            places = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
            found.append(np.stack([order.repeat(counts), segment.rows(segment.entries[places], self._firsts)]))
        which, rows = np.concatenate(found, axis=1)
        return which[rows >= 0], rows[rows >= 0]

    def _of(self, files: list[DataFile]) -> _Segment:
        keys = self._table.read(files).select(key=self._key).with_row_index("row")
        keys = keys.explode("key") if keys.collect_schema()["key"] == pl.List else keys
        hashes = keys.select("row", pl.col("key").hash()).collect(engine="streaming")
        pieces = piece_starts(files).searchsorted(hashes["row"].to_numpy(), "right")
        rows, digests = hashes.with_columns(piece=pieces).unique(["key", "piece"]).select("row", "key")
        return _Segment(files, np.sort((digests.to_numpy() & ~_ROW) | rows.to_numpy()))

    def _size(self, *segments: _Segment) -> int:
        return sum(file.rows for segment in segments for file in segment.files if file.name in self._firsts)

    def _add(self, new: _Segment) -> None:
        if not self._table.objects.read_only and (self._size(new) >= WORTH_ROWS or len(new.files) >= WORTH_FILES):
            group = [new]
            self._segments.sort(key=self._size, reverse=True)
            while self._segments and _is_worth_merging(self._size(self._segments[-1]), self._size(*group)):
                group.append(self._segments.pop())
            new = _merged(group, self._firsts) if len(group) > 1 else new
            with self._table.objects.at_best():
                new = self._save(new)
        self._segments.append(new)

    def _save(self, segment: _Segment) -> _Segment:
        """It takes the place of the segments that are no longer in use."""
        header = json.dumps(segment.files).encode()
        content = header + b"\n".rjust(8 - len(header) % 8) + segment.entries.tobytes()
        self._table.objects.put(key := f"{self._folder}/{self._edition}-{zlib.crc32(content):08x}.index", content)
        used = {key, *(other.key for other in self._segments)}
        self._table.objects.delete(old for old in self._listed if old not in used)
        self._listed = sorted(used - {""})
        return self._mapped(key)

    def _copy(self, key: str) -> None:
        if not (self._local.path / key).exists():
            with self._table.objects.open(key) as stored, self._local.create(key) as copy:
                shutil.copyfileobj(stored, copy)

    def _mapped(self, key: str) -> _Segment:
        self._copy(key)
        with self._local.open(key) as stream:
            files = [DataFile(*file) for file in json.loads(stream.readline())]
            return _Segment(files, np.asarray(np.memmap(stream, np.uint64, "r", stream.tell())), key)

    def _stored(self) -> Iterator[_Segment]:
        """The sound segments. Each is checked once on a machine, and again if its size or time changes."""
        if self._local.root != self._table.objects.root:
            if self._table.objects.read_only:
                return
            self._local.delete({*self._local.keys(self._folder)} - {*self._listed})
        record = f"{self._folder}.json"
        checked, sound = self._listed and self._local.cached_json(record), {}
        for key in self._listed:
            with suppress(FileNotFoundError):  # another process has just merged it
                if key.startswith(f"{self._folder}/{self._edition}-"):
                    self._copy(key)
                    state = [(status := (self._local.path / key).stat()).st_size, status.st_mtime_ns]
                    if (checked or {}).get(key) == state or f"-{zlib.crc32(self._local.get(key)):08x}." in key:
                        sound[key] = state
                        yield self._mapped(key)
        if sound and sound != checked and not self._table.objects.read_only:
            with self._local.at_best():
                self._local.put_json(record, sound)
