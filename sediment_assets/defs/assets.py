"""One asset per table. Assets exchange data only through the lakehouse, so any executor can run them."""

import inspect
from collections.abc import Iterator
from functools import lru_cache

import dagster as dg

from sediment_assets.contracts.builds import BuildRecord
from sediment_assets.contracts.facts import FACTS, STORED
from sediment_assets.contracts.kinds import schema_of
from sediment_assets.contracts.shape import Shape
from sediment_assets.derive.frames import tally
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.publish import finish, generation_table, write_table
from sediment_assets.pipeline.runs import snapshot_of_run
from sediment_assets.pipeline.steps import STEPS, TABLES
from sediment_assets.pipeline.store import Store

generations = dg.DynamicPartitionsDefinition(name="generation")


@lru_cache(1)
def _build(store: Store, run_id: str, generation: str) -> Build:
    return Build(store, snapshot_of_run(store, run_id, generation))


def build_of(context: dg.AssetExecutionContext, store: Store) -> Build:
    return _build(store, context.run.run_id, context.partition_key)


def _columns(shape: type[Shape]) -> dict[str, dg.TableSchema]:
    columns = [
        dg.TableColumn(name, dtype.base_type().__name__, shape.model_fields[name].description)
        for name, dtype in schema_of(shape).items()
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def _tables_read(step: str) -> Iterator[str]:
    """The nearest tables upstream, looking through the steps that are only staged."""
    for name in STEPS[step].inputs:
        if name in TABLES:
            yield name
        elif name in STEPS:
            yield from _tables_read(name)


facts = [
    dg.AssetSpec(
        name, group_name="facts", description=inspect.getdoc(shape), metadata=_columns(shape), kinds={"deltalake"}
    )
    for name, shape in STORED.items()
]


@dg.asset(
    partitions_def=generations, group_name="build", deps=[*FACTS, "messages", "quarantine_records"], kinds={"git"}
)
def snapshot(context: dg.AssetExecutionContext, lakehouse: dg.ResourceParam[Store]) -> dg.MaterializeResult[None]:
    """Refreshes the mirrors, and fixes the version of every fact table that the run reads."""
    taken = build_of(context, lakehouse).snapshot
    failed = {key: state.error for key, state in taken.mirrors.items() if state.error}
    metadata = {"build_id": taken.build_id, "fact_versions": taken.fact_versions, "mirrors_not_refreshed": failed}
    return dg.MaterializeResult(metadata=metadata | {"policy": taken.policy.model_dump()})


def _table_asset(name: str) -> dg.AssetsDefinition:
    step = STEPS.get(name)

    @dg.asset(
        name=name,
        partitions_def=generations,
        deps=sorted(set(_tables_read(name)) or {"snapshot"}) if step else [table for table in TABLES if table != name],
        group_name=step.group if step else "derived",
        description=step.description if step else inspect.getdoc(TABLES[name]),
        metadata=_columns(TABLES[name]),
        kinds={"polars", "deltalake"},
    )
    def table(context: dg.AssetExecutionContext, lakehouse: dg.ResourceParam[Store]) -> dg.MaterializeResult[None]:
        build = build_of(context, lakehouse)
        written = write_table(build, name)
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": written.rows,
                "dagster/uri": generation_table(lakehouse, context.partition_key, name).uri,
                "delta_version": written.version,
                "skipped": tally(build.skips(name) if step else build.rows(name)),
            }
        )

    return table


tables = [_table_asset(name) for name in TABLES]


@dg.asset(
    partitions_def=generations, group_name="build", deps=["skips"], metadata=_columns(BuildRecord), kinds={"deltalake"}
)
def builds(context: dg.AssetExecutionContext, lakehouse: dg.ResourceParam[Store]) -> dg.MaterializeResult[None]:
    """Publishes the build: one row with every table's version, and then `current/` if the policy is the active one."""
    record = finish(build_of(context, lakehouse))
    return dg.MaterializeResult(metadata={"build_id": record.build_id, "rows": {t.name: t.rows for t in record.tables}})


build_job = dg.define_asset_job(
    "build", [snapshot, *tables, builds], description="Builds and publishes every table of one generation."
)
