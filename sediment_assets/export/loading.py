"""Read one table of one finished build. This writes nothing, and builds nothing."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike, fspath
from typing import Any, Literal, get_args

import polars as pl
import pyarrow as pa

from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    current_build,
    current_revision,
    file_keys,
    find_build,
    latest_build,
    scan_files,
    snapshot_of,
)
from sediment_assets.engine.publishing.current import served_build
from sediment_assets.engine.quarantine.traces import hidden_since
from sediment_assets.errors import InputError
from sediment_assets.export.profiles.files import tools_of
from sediment_assets.export.profiles.preparation import Preparation, split_of
from sediment_assets.export.progress import Progress
from sediment_assets.shapes.kinds import schema_of
from sediment_resources.extras import optional
from sediment_resources.objects import objects_at
from sediment_resources.settings import Settings

Side = Literal["train", "eval", "all"]
log = logging.getLogger("sediment")


class Rows:
    """A table as the build `build_id` left it. Later builds do not change what it gives."""

    def __init__(self, store: Store, record: BuildRecord, rows: pl.LazyFrame, split: Side | None) -> None:
        self.build_id, self.generation = record.build_id, record.generation
        self.store, self._rows = store, rows
        self._shown = split_of(rows.collect_schema()) == split if split in ("train", "eval") else pl.lit(True)
        self._wanted = self._shown
        if split is None:  # what goes to a trainer holds no eval row unless it was asked for
            with suppress(InputError):  # a table that has no split
                self._wanted = split_of(rows.collect_schema()) == "train"

    def frame(self) -> pl.DataFrame:
        return self._rows.filter(self._shown).collect()

    def batches(self, *, rank: int = 0, world_size: int = 1, batch_size: int = 64) -> Iterator[pa.RecordBatch]:
        """This rank's share of the rows, streamed. Shares are disjoint, and differ in size by one row at most."""
        if not 0 <= rank < world_size or batch_size < 1:
            raise InputError("rank must be from 0 to world_size - 1, and batch_size at least 1")
        places = self._rows.with_row_index("place").filter(self._wanted).select("place").collect()["place"]
        ours = places[len(places) * rank // world_size : len(places) * (rank + 1) // world_size]
        share = self._rows.slice(ours[0], ours[-1] - ours[0] + 1) if len(ours) else self._rows.clear()
        chunks = share.filter(self._wanted).collect_batches(chunk_size=batch_size, lazy=True)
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
        empty = self._rows.clear().collect()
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


def _since_quarantined(store: Store, record: BuildRecord) -> str | None:
    """A fact that the build read and that is hidden now. It may have swayed a row that does not cite it."""
    then = store.facts_of(snapshot_of(store, record.build_id))
    if then and current_revision(store) == record.quarantine_revision:
        return None
    now = store.facts()
    if then is None:
        return " ".join(now.quarantined.row(0)) if now.quarantined.height else None
    return hidden_since(now, record.quarantine_revision).under(snapshot_of(store, record.build_id)).read_in(then)


def _default_build(store: Store) -> BuildRecord | None:
    """The one in `current/`, unless the active policy has a build of another generation."""
    newest, served = (
        current_build(store) or latest_build(store, policy_digest=active_policy(store).digest),
        served_build(store),
    )
    return served if newest is None or (served and served.generation == newest.generation) else newest


def load(
    table: str,
    *,
    split: Side | None = None,
    build: str | None = None,
    lakehouse: str | PathLike[str] | None = None,
    allow_quarantined: bool = False,
) -> Rows:
    """A table of the build with this id or generation; by default, of the active policy's newest build."""
    settings = Settings(**{"lakehouse": fspath(lakehouse)} if lakehouse else {})
    if (objects := objects_at(settings.lakehouse)).get_json("lakehouse.json") is None:
        raise InputError(f"{objects.root} is not a lakehouse; give `lakehouse`, or set SEDIMENT_LAKEHOUSE")
    if split not in (None, *get_args(Side)):
        raise InputError(f"a split is train, eval or all, not {split!r}")
    store = Store(settings, read_only=True)
    newest = None if build else _default_build(store)
    if (found := find_build(store, build or (newest.build_id if newest else ""))) is None:
        raise InputError(f"no build {build or 'of the active policy'} is in {objects.root}; run `sediment build`")
    record, files = found[0], file_keys(*found)
    if table not in files:
        raise InputError(f"build {record.build_id} has no table {table}; it has {', '.join(sorted(files))}")
    if not allow_quarantined and (fact := _since_quarantined(store, record)):
        raise InputError(
            f"build {record.build_id} was made from {fact}, which has since been quarantined; "
            "run `sediment build` and read the new build, or pass allow_quarantined=True"
        )
    empty = pl.LazyFrame(schema=schema_of(TABLES[table].shape) if table in TABLES else None)
    return Rows(store, record, scan_files(store, files[table]) if files[table] else empty, split)
