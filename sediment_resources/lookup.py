"""Read the rows of an append-only table that have certain keys, and open only the pieces of files that hold them."""

from threading import Lock

import numpy as np
import polars as pl

from sediment_resources.delta import ADDED_IN, GROUP_ROWS, Table
from sediment_resources.index import Index, Numbers, piece_starts, starts_of
from sediment_resources.objects import Folder


class Lookup:
    """The table's files as they were when this was made. A key is a column, or a named expression of one row."""

    def __init__(self, table: Table, local: Folder) -> None:
        self.table, self._local, self._lock = table, local, Lock()
        self.version, self.files = table.contents()
        self._starts, self.pieces = starts_of(self.files), piece_starts(self.files)
        self.rows = int(self._starts[-1])
        self._indexes: dict[str, Index] = {}

    def index(self, key: pl.Expr) -> Index:
        with self._lock:
            if (name := key.meta.output_name()) not in self._indexes:
                self._indexes[name] = Index(self.table, self.files, key, self._local)
            return self._indexes[name]

    def find(self, key: str | pl.Expr, values: pl.Series, until: int | None = None) -> pl.LazyFrame:
        """The rows whose key is one of the values, or is a list with one of them; if they were there at a version."""
        key, values = pl.col(key) if isinstance(key, str) else key, values.unique()
        if values.is_empty() or not self.rows:
            return pl.LazyFrame(schema=self.table.schema)
        kind = pl.LazyFrame(schema=self.table.columns).select(key).collect_schema().dtypes()[0]
        values = values.cast(kind.inner if isinstance(kind, pl.List) else kind)
        among = (pl.element() if kind == pl.List else key).is_in(values.implode(), nulls_equal=True)
        rows = self.table.read(self.files) if self.rows <= GROUP_ROWS else self.read(self._holding(key, values))
        rows = rows.filter(key.list.eval(among).list.any() if kind == pl.List else among)
        if until is not None and until < self.version:
            rows = rows.filter(pl.col(ADDED_IN) <= until)
        return rows.select(self.table.schema.names())

    def any(self, condition: pl.Expr) -> bool:
        if self.rows <= GROUP_ROWS:
            return bool(self.table.read(self.files).select(condition.any()).collect().item())
        return len(self.index(condition).rows(pl.Series([True]))[1]) > 0

    def piece_of(self, rows: Numbers) -> Numbers:
        return self.pieces.searchsorted(rows, "right") - 1

    def read(self, pieces: Numbers) -> pl.LazyFrame:
        """Pieces, in rising order. Neighbours in a file are read as one."""
        files = self._starts.searchsorted(self.pieces[pieces], "right") - 1
        parts = [pl.LazyFrame(schema=self.table.columns)]
        for run in np.split(np.arange(len(pieces)), np.flatnonzero((np.diff(pieces) > 1) | (np.diff(files) > 0)) + 1):
            if len(run):
                file, first, end = files[run[0]], self.pieces[pieces[run[0]]], self.pieces[pieces[run[-1]] + 1]
                parts.append(
                    self.table.read([self.files[file]]).slice(int(first - self._starts[file]), int(end - first))
                )
        return pl.concat(parts[1:] or parts)

    def _holding(self, key: pl.Expr, values: pl.Series) -> Numbers:
        return np.unique(self.piece_of(self.index(key).rows(values)[1]))
