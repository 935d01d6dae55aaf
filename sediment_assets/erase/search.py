"""Look for texts in rows and in files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import polars as pl

from sediment_assets.facts.masking import strings_in
from sediment_assets.redaction.fingerprints import Texts
from sediment_resources.mirror.archive import ARCHIVE
from sediment_resources.objects import Objects

ROWS_AT_ONCE, BYTES_AT_ONCE = 256, 2**24
_GIT = ("mirrors/", f"{ARCHIVE}/")


def strings_of(values: pl.Series) -> Iterator[str]:
    """Each distinct string of a column, at any depth."""
    if values.dtype == pl.String:
        yield from values.drop_nulls().unique()
    elif isinstance(values.dtype, pl.List):
        yield from strings_of(values.explode())
    elif isinstance(values.dtype, pl.Struct):
        yield from (text for field in values.struct.unnest() for text in strings_of(field))


def _hits(rows: pl.LazyFrame, texts: Texts) -> Iterator[tuple[pl.DataFrame, Texts]]:
    """The batches that hold any of the texts, with a `_place` for each row."""
    columns = [name for name, dtype in rows.collect_schema().items() if "String" in str(dtype)]
    if columns and texts:
        for batch in rows.select(columns).with_row_index("_place").collect_batches(chunk_size=ROWS_AT_ONCE):
            if found := texts.among(text for column in batch for text in strings_of(column)):
                yield batch, found


def holds(rows: pl.LazyFrame, texts: Texts) -> bool:
    return any(True for _ in _hits(rows, texts))


def places_of(rows: pl.LazyFrame, texts: Texts) -> pl.Series:
    """Those of the rows that hold any of the texts."""
    hits = ((row, found) for batch, found in _hits(rows, texts) for row in batch.iter_rows(named=True))
    return pl.Series([row["_place"] for row, found in hits if found.among(strings_in(row))], dtype=pl.UInt32)


def holding(rows: pl.LazyFrame, texts: Texts) -> pl.DataFrame:
    places = places_of(rows, texts)
    return (rows.select(pl.all().gather(places)) if len(places) else rows.clear()).collect()


def pieces_of(objects: Objects, key: str) -> Iterator[str]:
    """A file's lines, many at a time, as far as it can be read."""
    with suppress(FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error), objects.open(key) as stored:
        stream: IO[bytes] = gzip.GzipFile(fileobj=stored) if key.endswith(".gz") else stored  # type: ignore[assignment]
        lines = (
            iter(stream) if key.endswith(".gz") else map(b"".join, iter(lambda: stream.readlines(BYTES_AT_ONCE), []))
        )
        yield from (piece.decode(errors="replace") for piece in lines)


def file_holds(objects: Objects, key: str, texts: Texts) -> bool:
    if key.endswith(".parquet"):
        with suppress(FileNotFoundError, pl.exceptions.ComputeError):  # a writer has dropped it, or it is damaged
            return holds(pl.scan_parquet(objects.uri(key), glob=False, hive_partitioning=False), texts)
    return any(map(texts.found_in, pieces_of(objects, key)))


def files_holding(objects: Objects, texts: Texts) -> list[str]:
    """Every file of the lakehouse that has any of the texts, but for git's."""
    keys = (entry.key for entry in objects.entries("", drafts=True) if not entry.key.startswith(_GIT))
    return [key for key in keys if file_holds(objects, key, texts)] if texts else []
