"""Look texts up by hash. Parquet has no index, and all of them may not fit in memory, so they go to a scratch file."""

import os
import tempfile

import polars as pl

BATCH_ROWS = 10_000
_PLACES = pl.Schema({"hash": pl.Binary, "size": pl.Int64})


class Spool:
    def __init__(self, rows: pl.LazyFrame) -> None:
        """Read a table of `hash` and `text`, once."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  It has no name, and goes with this object.
        places = [_PLACES.to_frame()]
        for batch in rows.select("hash", "text").collect_batches(chunk_size=BATCH_ROWS):
            self._file.write(batch["text"].str.join().cast(pl.Binary).item())
            places.append(batch.select("hash", size=pl.col("text").str.len_bytes().cast(pl.Int64)))
        self._file.flush()
        self._places = pl.concat(places).with_columns(start=pl.col("size").cum_sum() - pl.col("size")).sort("hash")

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        wanted, file = hashes.drop_nulls().unique().sort(), self._file.fileno()
        if wanted.is_empty() or self._places.is_empty():
            return {}
        near = self._places[self._places["hash"].search_sorted(wanted).clip(upper_bound=self._places.height - 1)]
        found = near.filter(pl.col("hash") == wanted).iter_rows()
        return {digest: os.pread(file, size, start).decode() for digest, size, start in found}
