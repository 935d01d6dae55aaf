"""The I/O managers: one hands our tables to the user's assets, and one keeps what those assets return."""

import io
import json
from typing import Any

import dagster as dg
import polars as pl

from sediment_assets.defs.context import PARTITION_TAG, build_of, discreet, generations
from sediment_assets.defs.graph import BUILDS
from sediment_assets.defs.metadata import DELTA_VERSION
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.engine.runs import RUNS, active_generation, buildable_generations
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import FACTS, SHARED_TEXT
from sediment_assets.shapes.conform import hashes_in


class _OfRun(dg.IOManager):
    def __init__(self, store: Store, context: dg.InitResourceContext) -> None:
        assert context.run and context.instance
        self.store, self.run, self.instance = store, context.run, context.instance
        # Fixed before anything is read, so that a frame never lands in a later revision than its inputs had.
        self.generation = self.run.tags.get(PARTITION_TAG, "")
        if not generations.has_partition_key(self.generation, dynamic_partitions_store=self.instance):
            self.generation = active_generation(store)

    def refuse_superseded(self) -> None:
        if self.generation not in buildable_generations(self.store):
            raise InputError(f"{self.generation} may hold quarantined facts; use {active_generation(self.store)}")


def _visible(build: Build, name: str) -> pl.DataFrame:
    """Text is stored once for all calls, and only that of the visible ones is given."""
    if name in SHARED_TEXT:
        hashes = hashes_in(build.rows("inference_calls").to_struct())
        return build.facts.find(name, "hash", hashes).collect()
    return build.rows(name) if name in FACTS else build.facts.shown(name).collect()


class _Tables(_OfRun):
    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """The engine has written it."""

    def _version(self, name: str) -> int | None:
        """The one that this run wrote, if it did. Another run may have written the table since."""
        events = self.instance.get_records_for_run(self.run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
        written = (event.asset_materialization for event in events.records)
        return next((each.metadata[DELTA_VERSION].value for each in written if each.asset_key.path == [name]), None)  # type: ignore

    @discreet
    def load_input(self, context: dg.InputContext) -> pl.DataFrame:
        self.refuse_superseded()
        if (name := context.asset_key.path[0]) == BUILDS:
            return builds_table(self.store).scan().filter(generation=self.generation).sort("sequence").collect()
        if name not in TABLES:
            return _visible(build_of(self.run, self.store, self.generation), name)
        if (table := generation_table(self.store, self.generation, name)).last_commit().label is None:
            raise InputError(f"{name} has not been written for {self.generation}; materialise it first")
        return table.scan(self._version(name)).collect()


class _Values(_OfRun):
    def _key(self, context: dg.InputContext | dg.OutputContext) -> str:
        """An asset's value lies with its generation, so that `gc` drops it once a quarantine has superseded that."""
        if not context.has_asset_key:
            return f"{RUNS}/{'/'.join(context.get_identifier())}.value"
        if context.has_asset_partitions and context.asset_partitions_def != generations:
            raise InputError(f"{context.asset_key.to_user_string()} has other partitions; give it an `io_manager_key`")
        self.refuse_superseded()
        return f"generations/{self.generation}/_assets/{'/'.join(context.asset_key.path)}.value"

    @discreet
    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        key = self._key(context)
        if isinstance(obj, pl.DataFrame | pl.LazyFrame):
            with self.store.objects.create(key) as file:
                (rows := obj.lazy().collect()).write_parquet(file)
            path = dg.MetadataValue.path(self.store.objects.uri(key))
            context.add_output_metadata({"dagster/row_count": rows.height, "path": path})
        elif obj is not None:
            try:
                self.store.objects.put_json(key, obj)
            except TypeError:
                raise InputError("return a Polars frame or a JSON value, or set an `io_manager_key`") from None

    @discreet
    def load_input(self, context: dg.InputContext) -> Any:
        try:
            content = self.store.objects.get(self._key(context))
        except FileNotFoundError:
            raise InputError(f"{context.name} has no value for {self.generation}; materialise it first") from None
        return pl.read_parquet(io.BytesIO(content)) if content.startswith(b"PAR1") else json.loads(content)


@dg.resource(required_resource_keys={"lakehouse"})
def run_lakehouse(context: dg.InitResourceContext) -> Store:
    """The run's own resource `lakehouse`. A nested LakehouseResource would not get the run's config."""
    return context.resources.lakehouse  # type: ignore[no-any-return]


class TableReader(dg.ConfigurableIOManagerFactory):  # type: ignore[type-arg]
    """Gives a table of the run's generation, or the visible rows of a fact table, as a Polars frame."""

    lakehouse: dg.ResourceDependency[Store]

    def create_io_manager(self, context: dg.InitResourceContext) -> dg.IOManager:
        return _Tables(self.lakehouse, context)


class ValueKeeper(dg.ConfigurableIOManagerFactory):  # type: ignore[type-arg]
    """Keeps a Polars frame or a JSON value in the lakehouse, where any worker finds it."""

    lakehouse: dg.ResourceDependency[Store]

    def create_io_manager(self, context: dg.InitResourceContext) -> dg.IOManager:
        return _Values(self.lakehouse, context)
