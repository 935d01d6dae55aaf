"""Read one table of one finished build. This writes nothing, and builds nothing."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike, fspath
from typing import Any, Literal, get_args

import polars as pl
import pyarrow as pa

from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    file_keys,
    snapshot_of,
)
from sediment_assets.errors import InputError
from sediment_assets.export.conditions import PLACE, places_where
from sediment_assets.export.earlier import scan_table
from sediment_assets.export.finding import finished, refuse_quarantined
from sediment_assets.export.offered import tools_of
from sediment_assets.export.profiles.preparation import Preparation, split_of
from sediment_assets.export.progress import Progress
from sediment_resources.extras import optional
from sediment_resources.objects import objects_at
from sediment_resources.settings import Settings

Side = Literal["train", "eval", "all"]
log = logging.getLogger("sediment")


class Rows:
    """A table as the build `build_id` left it. Later builds do not change what it gives."""

    def __init__(
        self, store: Store, record: BuildRecord, rows: pl.LazyFrame, split: Side | None, places: pl.Series | None
    ) -> None:
        self.build_id, self.generation = record.build_id, record.generation
        self.store, self._rows = store, rows.with_row_index(PLACE)
        self._shown = split_of(rows.collect_schema()) == split if split in ("train", "eval") else pl.lit(True)
        self._wanted = self._shown
        if split is None:  # what goes to a trainer holds no eval row unless it was asked for
            with suppress(InputError):  # a table that has no split
                self._wanted = split_of(rows.collect_schema()) == "train"
        if places is not None:
            chosen = pl.col(PLACE).is_in(places.implode())
            self._shown, self._wanted = self._shown & chosen, self._wanted & chosen

    def frame(self) -> pl.DataFrame:
        return self._rows.filter(self._shown).drop(PLACE).collect()

    def batches(self, *, rank: int = 0, world_size: int = 1, batch_size: int = 64) -> Iterator[pa.RecordBatch]:
        """This rank's share of the rows, streamed. Shares are disjoint, and differ in size by one row at most."""
        if not 0 <= rank < world_size or batch_size < 1:
            raise InputError("rank must be from 0 to world_size - 1, and batch_size at least 1")
        places = self._rows.filter(self._wanted).select(PLACE).collect()[PLACE]
        ours = places[len(places) * rank // world_size : len(places) * (rank + 1) // world_size]
        share = self._rows.slice(ours[0], ours[-1] - ours[0] + 1) if len(ours) else self._rows.clear()
        chunks = share.filter(self._wanted).drop(PLACE).collect_batches(chunk_size=batch_size, lazy=True)
        return (batch for rows in chunks for batch in rows.rechunk().to_arrow().to_batches())

    def dataset(
        self,
        *,
        tokenizer: Any = None,
        max_tokens: int | None = None,
        reasoning_key: str | None = None,
        developer_as_system: bool = False,
        reasoning_loss: bool = True,
    ) -> Any:
        """A Hugging Face dataset as TRL takes it, in which only what is to be learnt carries loss."""
        datasets = optional("sediment_resources.hub_datasets", "datasets")
        empty = self._rows.drop(PLACE).clear().collect()
        preparation = Preparation.of(
            empty.schema,
            tokenizer=tokenizer,
            max_tokens=max_tokens,
            reasoning_key=reasoning_key,
            developer_as_system=developer_as_system,
            reasoning_loss=reasoning_loss,
        )
        preparation.offered, preparation.for_trl = tools_of(self.store, snapshot_of(self.store, self.build_id)), True
        progress = Progress("a dataset", self._rows.filter(self._wanted).select(pl.len()).collect().item())
        batches = preparation.batches(map(pl.DataFrame, self.batches()), progress)
        dataset = datasets.dataset_of(batches, preparation.table(empty, []).schema)
        if preparation.skipped:
            log.warning("rows or turns were left out: %s", dict(preparation.skipped))
        return dataset


def load(
    table: str,
    *,
    split: Side | None = None,
    where: str | None = None,
    build: str | None = None,
    lakehouse: str | PathLike[str] | None = None,
    allow_quarantined: bool = False,
) -> Rows:
    """A table of the build with this id or generation; by default, of the active policy's newest build.

    `where` is an SQL condition on its columns.
    """
    settings = Settings(**{"lakehouse": fspath(lakehouse)} if lakehouse else {})
    if (objects := objects_at(settings.lakehouse)).get_json("lakehouse.json") is None:
        raise InputError(f"{objects.root} is not a lakehouse; give `lakehouse`, or set SEDIMENT_LAKEHOUSE")
    if split not in (None, *get_args(Side)):
        raise InputError(f"a split is train, eval or all, not {split!r}")
    store = Store(settings, read_only=True)
    record, manifest = finished(store, build or None)
    if table not in (files := file_keys(record, manifest)):
        raise InputError(f"build {record.build_id} has no table {table}; it has {', '.join(sorted(files))}")
    if not allow_quarantined:
        refuse_quarantined(store, record, "pass allow_quarantined=True")
    rows = scan_table(store, files[table], table)
    return Rows(store, record, rows, split, None if where is None else places_where(rows, where, table))
