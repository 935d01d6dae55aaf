"""The same asset for Celery workers. Writing the training tables, whose rows hold the text, is spread over shards."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.defs import graph
from sediment_assets.defs.context import Lakehouse, build_of, discreet, generations
from sediment_assets.defs.tables import materialise, needed_steps, tables
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.publish import write_shard, written
from sediment_assets.engine.threads import in_pairs
from sediment_resources.delta import DataFile

_INPUTS = {name: key for name, key in tables.keys_by_input_name.items() if key not in tables.keys}


@dg.op(ins={name: dg.In(dg.Nothing) for name in _INPUTS}, out=dg.DynamicOut(list))
@discreet
def derive(context: dg.OpExecutionContext, lakehouse: Lakehouse) -> Iterator[dg.DynamicOutput[list[Any]]]:
    """Stages the rows of every step, and deals out the training tables that are still to be written."""
    build, needed, shards = build_of(context.run, lakehouse), needed_steps(context), lakehouse.settings.shards
    list(in_pairs(build.result, needed))
    if names := [name for name in TRAINING if name in needed and not written(build, name)]:
        yield from (dg.DynamicOutput([names, shard, shards], str(shard)) for shard in range(shards))


@dg.op
@discreet
def shard(context: dg.OpExecutionContext, lakehouse: Lakehouse, share: list[Any]) -> dict[str, list[Any]]:
    """Writes the files of some sessions. No reader sees them yet."""
    build, (names, *place) = build_of(context.run, lakehouse), share
    return {name: write_shard(build, name, *place) for name in names}


@dg.op(out={out.name: dg.Out(is_required=False, io_manager_key=out.io_manager_key) for out in tables.op.output_defs})
@discreet
def commit(context: dg.OpExecutionContext, lakehouse: Lakehouse, shards: list[dict[str, list[Any]]]) -> Iterator[Any]:
    """Checks each table, and commits the files of all its shards together."""
    files = {
        name: [DataFile(*file) for part in shards for file in part[name]] for first in shards[:1] for name in first
    }
    yield from materialise(context, build_of(context.run, lakehouse), files)


@dg.graph(
    name="tables", ins={name: dg.GraphIn() for name in _INPUTS}, out={name: dg.GraphOut() for name in commit.outs}
)
def _in_shards(**facts: Any) -> Any:
    return dict(zip(commit.outs, commit(derive(**facts).map(shard).collect()), strict=True))


_SPECS = {spec.key: spec for spec in tables.specs}
sharded_tables = dg.AssetsDefinition.from_graph(
    _in_shards,
    keys_by_input_name=_INPUTS,
    keys_by_output_name=tables.keys_by_output_name,
    internal_asset_deps={name: {*tables.asset_deps[key]} for name, key in tables.keys_by_output_name.items()},
    partitions_def=generations,
    check_specs=graph.checks,
    can_subset=True,
).map_asset_specs(lambda spec: _SPECS[spec.key])
