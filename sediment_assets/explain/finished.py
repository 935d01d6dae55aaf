"""A finished build as any reader sees it: its published tables and its facts. Nothing is computed or staged."""

from functools import cached_property

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG, STEPS
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.publishing.builds import file_keys, manifest_of, snapshot_of
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.table import Doubt
from sediment_assets.errors import InputError
from sediment_assets.export.earlier import scan_table
from sediment_assets.facts.catalog import FACTS
from sediment_assets.frames import CALL


class Finished:
    def __init__(self, store: Store, record: BuildRecord) -> None:
        snapshot, manifest = snapshot_of(store, record.build_id), manifest_of(store, record)
        if snapshot is None or manifest is None or (facts := store.facts_of(snapshot)) is None:
            raise InputError(f"a part of build {record.build_id} is gone; run `sediment build`")
        self.store, self.record, self.policy = store, record, snapshot.policy
        self.facts: Facts = facts
        self._files = file_keys(record, manifest)

    def scan(self, name: str) -> pl.LazyFrame:
        """A table, or the visible rows of a fact table."""
        return self.facts.visible(name) if name in FACTS else scan_table(self.store, self._files.get(name, []), name)

    @cached_property
    def calls(self) -> pl.DataFrame:
        """Without their messages, and without those that repeat a quarantined one."""
        calls = self.scan("inference_calls").select(CALL, "session_id", "model", "observed_at")
        return calls.join(self.scan(SKIP_LOG).filter(stage=withheld_calls.name), on=CALL, how="anti").collect()

    @cached_property
    def left_out(self) -> pl.DataFrame:
        """The `count` of skips by `stage`, `reason` and `unit`, commonest first, with their declared `meaning`."""
        counts = self.scan(SKIP_LOG).group_by("stage", "reason", "unit").agg(count=pl.len()).collect()
        meanings = [
            (STEPS[stage].reasons if stage in STEPS else {}).get(reason, reason)
            for stage, reason in counts["stage", "reason"].rows()
        ]
        doubts = pl.Series([isinstance(meaning, Doubt) for meaning in meanings], dtype=pl.Boolean)
        counts = counts.with_columns(meaning=pl.Series(meanings, dtype=pl.String)).filter(~doubts)
        return counts.sort("count", "stage", "reason", "unit", descending=[True, False, False, False])
