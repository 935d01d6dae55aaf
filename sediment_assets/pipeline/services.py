"""The message store and the memo, as steps see them."""

from collections.abc import Callable
from functools import cache

import polars as pl

from sediment_assets.pipeline.store import Facts
from sediment_resources.delta import Table
from sediment_resources.objects import Objects

MEMO_BATCH = 20_000


class StoredMessages:
    def __init__(self, facts: Facts) -> None:
        self._scan = cache(facts.stored)

    def _texts(self, table: str, hashes: pl.Series) -> dict[bytes, str]:
        wanted = pl.col("hash").is_in(hashes.unique().implode())
        return dict(self._scan(table).filter(wanted).select("hash", "text").collect().iter_rows())

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        return self._texts("messages", hashes)

    def payloads(self, raws: pl.Series) -> list[str]:
        fragments = self._texts("raw_fragments", raws.explode())
        return ["".join(map(fragments.__getitem__, hashes)) for hashes in raws.to_list()]

    def likeness(self) -> pl.DataFrame:
        return self._scan("messages").select("hash", "likeness").collect()


class StagedMemo:
    """Keeps each memo as an append-only table under a folder."""

    def __init__(self, objects: Objects, folder: str) -> None:
        self.objects, self.folder = objects, folder

    def __call__(
        self, name: str, keys: pl.DataFrame, schema: pl.Schema, compute: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        if keys.is_empty():
            return schema.to_frame()
        table, on = Table(self.objects, f"{self.folder}/{name}", schema, append_only=True), keys.columns
        found = [table.scan().join(keys.lazy(), on=on, how="semi", nulls_equal=True).collect()]
        new = keys.unique(maintain_order=True).join(
            found[0], on=on, how="anti", nulls_equal=True, maintain_order="left"
        )
        for batch in new.iter_slices(MEMO_BATCH):
            rows = compute(batch)
            final = rows.filter(~pl.col("provisional")) if "provisional" in rows else rows
            table.append(lambda _, final=final: final)  # type: ignore[misc]
            found.append(rows.select(schema.names()))
        return pl.concat(found).unique(on)  # racing builds may both have stored a key
