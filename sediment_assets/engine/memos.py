"""Answers that steps have worked out before, by key."""

from collections.abc import Callable
from threading import Lock

import polars as pl

from sediment_assets.engine.code import code_of
from sediment_assets.engine.lakehouse.damage import mend
from sediment_resources.delta import Table
from sediment_resources.objects import Objects

MEMO_BATCH = 20_000
_MENDING = Lock()
"""Two steps may share a memo, and one must not drop what the other has begun anew."""


class StagedMemo:
    """Keeps each memo as an append-only table under a folder. A step may ask often, so answers wait for `flush`."""

    def __init__(self, objects: Objects, folder: str) -> None:
        self.objects, self.folder = objects, folder
        self._known: dict[str, pl.LazyFrame] = {}
        self._unsaved: dict[str, pl.DataFrame] = {}
        self._examined: set[str] = set()

    def _table(self, name: str, schema: pl.Schema) -> Table:
        return Table(self.objects, f"{self.folder}/{name}", schema, append_only=True)

    def __call__(
        self, name: str, keys: pl.DataFrame, schema: pl.Schema, compute: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        if keys.is_empty():
            return schema.to_frame()
        name = f"{name}_{code_of(compute.__module__)}"
        if name not in self._known:
            if name not in self._examined:
                with _MENDING:
                    mend(self._table(name, schema))
                self._examined.add(name)
            self._known[name] = self._table(name, schema).scan()
        known, on = pl.concat([self._known[name], self._unsaved.get(name, schema.to_frame()).lazy()]), keys.columns
        found = [known.join(keys.lazy(), on=on, how="semi", nulls_equal=True).collect()]
        new = keys.unique(maintain_order=True).join(
            found[0], on=on, how="anti", nulls_equal=True, maintain_order="left"
        )
        for batch in new.iter_slices(MEMO_BATCH):
            rows = compute(batch)
            found.append(rows.select(schema.names()))
            final = (found[-1].filter(~rows["provisional"]) if "provisional" in rows else found[-1]).cast(schema)
            self._unsaved[name] = self._unsaved.get(name, schema.to_frame()).vstack(final)
            if self._unsaved[name].height >= MEMO_BATCH:
                self.flush()
        return pl.concat(found).unique(on)  # racing builds may both have stored a key

    def flush(self) -> None:
        while self._unsaved:
            name, rows = self._unsaved.popitem()
            self._table(name, rows.schema).append(lambda _, rows=rows: rows)  # type: ignore[misc]
            self._known.pop(name, None)
