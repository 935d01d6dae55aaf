"""One asset per step with a shape. Assets exchange data only through the lakehouse, so any executor can run them."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.defs import metadata
from sediment_assets.defs.context import Lakehouse, build_of, discreet, generations
from sediment_assets.engine.catalog import TABLES, TRAINING, steps_read
from sediment_assets.engine.publishing.publish import commit_table, write_shard, write_table, written
from sediment_assets.engine.running import table_of
from sediment_resources.delta import DataFile

KINDS = {"polars", "deltalake"}


def _tables_read(step: str) -> Iterator[str]:
    """The nearest tables upstream, looking through the steps that are only staged."""
    for name in steps_read(step):
        if name in TABLES:
            yield name
        else:
            yield from _tables_read(name)


def _upstream(name: str) -> list[str]:
    return sorted(set(_tables_read(name))) or ["snapshot"]


def _described(name: str) -> dict[str, Any]:
    step = TABLES[name]
    return {
        "name": name,
        "partitions_def": generations,
        "group_name": step.group,
        "description": step.description,
        "metadata": metadata.columns(step.shape),
        "kinds": KINDS,
    }


def _in_one_step(name: str) -> dg.AssetsDefinition:
    @discreet
    def table(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> dg.MaterializeResult[None]:
        build = build_of(context, lakehouse)
        return dg.MaterializeResult(metadata=metadata.built(build, table_of(build, name)))

    asset: dg.AssetsDefinition = dg.asset(deps=_upstream(name), **_described(name))(table)
    return asset


def _in_shards(name: str, shards: int) -> dg.AssetsDefinition:
    """Each shard writes the files of some sessions, and the last step commits them all together."""

    @dg.op(name=f"{name}_derive", ins={table: dg.In(dg.Nothing) for table in _upstream(name)}, out=dg.DynamicOut(list))
    @discreet
    def derive(context: dg.OpExecutionContext, lakehouse: Lakehouse) -> list[dg.DynamicOutput[list[int]]]:
        build = build_of(context, lakehouse)
        count = 0 if written(build, name) else min(shards, build.rows(name).height)
        return [dg.DynamicOutput([shard, count], str(shard)) for shard in range(count)]

    @dg.op(name=f"{name}_shard")
    @discreet
    def write(context: dg.OpExecutionContext, lakehouse: Lakehouse, shard: list[int]) -> list[Any]:
        return write_shard(build_of(context, lakehouse), name, *shard)

    @dg.op(name=f"{name}_commit", out=dg.Out(dg.Nothing))
    @discreet
    def commit(context: dg.OpExecutionContext, lakehouse: Lakehouse, parts: list[list[Any]]) -> dg.Output[None]:
        build, files = build_of(context, lakehouse), [DataFile(*file) for part in parts for file in part]
        table = commit_table(build, name, files) if parts else write_table(build, name)
        return dg.Output(None, metadata=metadata.built(build, table) | {"shards": len(parts)})

    def table(**upstream: Any) -> Any:
        return commit(derive(**upstream).map(write).collect())

    ins = {table: dg.AssetIn(dagster_type=dg.Nothing) for table in _upstream(name)}
    return dg.graph_asset(ins=ins, **_described(name))(table)


def table_assets(shards: int | None) -> list[dg.AssetsDefinition]:
    """With `shards`, the training tables, whose rows hold the text, fan out over that many steps."""
    return [_in_shards(name, shards) if shards and name in TRAINING else _in_one_step(name) for name in TABLES]
