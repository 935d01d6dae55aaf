"""What git has answered before, by key. A repository changes every day, and its old commits do not."""

from collections.abc import Callable
from contextlib import suppress
from io import BytesIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sediment_assets.engine.code import code_of
from sediment_assets.engine.staging import staging_folder
from sediment_assets.shapes.text import fingerprint
from sediment_resources.objects import Objects

MEMO_BATCH = 20_000


class StagedMemo:
    """A file for each memo of one block. A step may ask often, so answers wait for `flush`.

    Of two that write at once, one's answers are lost, and are asked for again.
    """

    def __init__(self, objects: Objects, block: str) -> None:
        self.objects, self.block = objects, block
        self._known: dict[str, pl.DataFrame] = {}
        self._unsaved: set[str] = set()

    def _stored(self, key: str, schema: pl.Schema) -> pl.DataFrame:
        """A damaged file counts as none."""
        with suppress(OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError):
            file = pq.ParquetFile(BytesIO(self.objects.get(key)), page_checksum_verification=True)
            return pl.DataFrame(file.read()).select(*schema).cast(schema)
        return schema.to_frame()

    def __call__(
        self, name: str, keys: pl.DataFrame, schema: pl.Schema, compute: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        if keys.is_empty():
            return schema.to_frame()
        key = f"{staging_folder()}/memos/{name}_{code_of(compute.__module__)}/{fingerprint(self.block)}.parquet"
        if key not in self._known:
            self._known[key] = self._stored(key, schema)
        found = [self._known[key].join(keys, on=keys.columns, how="semi", nulls_equal=True)]
        new = keys.unique(maintain_order=True).join(
            found[0], on=keys.columns, how="anti", nulls_equal=True, maintain_order="left"
        )
        for batch in new.iter_slices(MEMO_BATCH):
            rows = compute(batch)
            found.append(rows.select(schema.names()))
            final = found[-1].filter(~rows["provisional"]) if "provisional" in rows else found[-1]
            self._known[key] = self._known[key].vstack(final.cast(schema))
            self._unsaved.add(key)
        return pl.concat(found).unique(keys.columns)

    def flush(self) -> None:
        while self._unsaved:
            with self.objects.create(key := self._unsaved.pop()) as file:
                pq.write_table(
                    self._known[key].rechunk().to_arrow(), file, compression="zstd", write_page_checksum=True
                )
