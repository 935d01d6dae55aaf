"""Export a finished build, whatever has happened to the lakehouse since."""

import logging
from contextlib import suppress

import polars as pl
from pydantic import Field

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import FOR_TRAINERS, SKIP_LOG, TABLES, TRAINING
from sediment_assets.engine.generations import BuildRecord, Snapshot
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    Manifest,
    file_keys,
    latest_build,
    manifest_of,
    scan_files,
    snapshot_of,
)
from sediment_assets.engine.publishing.exports import exported_order
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.snapshots import code_version
from sediment_assets.engine.table import Table
from sediment_assets.errors import InputError
from sediment_assets.export.profiles.preparation import split_of
from sediment_assets.shapes.kinds import schema_of

log = logging.getLogger("sediment")


def scan_table(store: Store, keys: list[str], name: str) -> pl.LazyFrame:
    """A table's files, with the columns that they have. Without a file, it has those of this release."""
    return scan_files(store, keys) if keys or name not in TABLES else pl.LazyFrame(schema=schema_of(TABLES[name].shape))


class _Recorded(Snapshot):
    """This release may spell a snapshot otherwise than the one that named it."""

    name: str = Field(exclude=True)

    @property
    def build_id(self) -> str:
        return self.name


class _Verbatim(Renderer):
    def _finished(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows


class Published(Build):
    """Gives a build's tables from their files, since this code might derive other rows."""

    def __init__(self, store: Store, snapshot: Snapshot, record: BuildRecord, manifest: Manifest) -> None:
        super().__init__(store, _Recorded(**dict(snapshot), name=record.build_id), scratch=True)
        self._keys = file_keys(record, manifest)

    def scan(self, name: str) -> pl.LazyFrame:
        if name not in self._keys:
            raise InputError(f"build {self.snapshot.build_id} has no table {name}; another release wrote it")
        return scan_table(self.store, self._keys[name], name)

    def _in_shape(self, name: str) -> pl.LazyFrame:
        """With this release's columns. Those that the build lacks are null, but for the split."""
        rows = self.scan(name)
        with suppress(InputError):  # a table that has no split
            rows = rows.with_columns(split=split_of(rows.collect_schema()))
        return rows.match_to_schema(
            schema_of(TABLES[name].shape),
            missing_columns="insert",
            missing_struct_fields="insert",
            extra_columns="ignore",
            extra_struct_fields="ignore",
        )

    def rows(self, table: Table | str) -> pl.DataFrame:
        """In the order in which they were exported before, if they were."""
        if (name := table if isinstance(table, str) else table.name) not in FOR_TRAINERS:
            return super().rows(name)
        rows, order = self._in_shape(name).collect(), exported_order(self.store, self.snapshot.build_id, name)
        return rows if order is None else order.join(rows, on="row_id", maintain_order="left").select(rows.columns)

    def skips(self, *steps: Table | str) -> pl.DataFrame:
        names = [step if isinstance(step, str) else step.name for step in steps]
        return self._in_shape(SKIP_LOG).filter(pl.col("stage").is_in(names)).collect()

    def renderer(self, name: str) -> Renderer:
        return _Verbatim(TABLES[name].shape, self.snapshot.origin, self.messages)


def reopened(store: Store, record: BuildRecord, manifest: Manifest) -> Build:
    """The build as it was: from its steps' results if this code staged them, and else from its files."""
    if (snapshot := snapshot_of(store, record.build_id)) is None:
        raise InputError(f"snapshots/{record.build_id}.json is gone; restore it, or read the build with `load`")
    if snapshot.code != code_version():
        log.warning("other code wrote build %s, so its rows are as that code chose and redacted them", record.build_id)
    elif store.facts_of(snapshot) and all(map(store.objects.cached_json, manifest.staged)):
        return Build(store, snapshot)
    return Published(store, snapshot, record, manifest)


def as_published(build: Build, name: str) -> pl.LazyFrame:
    """A table with its text. That of a training table is not joined in again if its files are there."""
    if isinstance(build, Published):
        return build.scan(name)
    if name in TRAINING and build.snapshot.fact_versions:  # a bundle has no files
        record = latest_build(build.store, build_id=build.snapshot.build_id)
        if record and (manifest := manifest_of(build.store, record)):
            return scan_table(build.store, file_keys(record, manifest)[name], name)
    return build.published(name).lazy()
