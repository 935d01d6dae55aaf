"""The same asset for Celery workers. The stale blocks of each round are dealt out in batches."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from cachetools import LRUCache, cached

from sediment_assets.defs import graph
from sediment_assets.defs.context import Lakehouse, build_of, building, discreet, generations
from sediment_assets.defs.tables import materialise, tables, wanted_by
from sediment_assets.engine.rounds import ROUNDS, Task, perform, tasks_of
from sediment_resources.delta import DataFile

_INPUTS = {name: key for name, key in tables.keys_by_input_name.items() if key not in tables.keys}
_kept_build = cached(LRUCache(1), lambda run, _: run.run_id)(build_of)
"""A worker does many steps of a run, and they read the same indexes, records and messages."""


def _dealer(number: int) -> dg.OpDefinition:
    @dg.op(
        name=f"round_{number + 1}",
        ins={name: dg.In(dg.Nothing) for name in (["before"] if number else _INPUTS)},
        out=dg.DynamicOut(list),
    )
    @discreet
    def deal(context: dg.OpExecutionContext, lakehouse: Lakehouse) -> Iterator[dg.DynamicOutput[list[Any]]]:
        """Computes what has no blocks, and deals out the blocks that are stale."""
        with building(context.run, lakehouse, _kept_build) as build:
            tasks, count = tasks_of(build, wanted_by(context), number), lakehouse.settings.shards
        yield from (dg.DynamicOutput(tasks[place::count], str(place)) for place in range(min(count, len(tasks))))

    return deal


@dg.op
@discreet
def batch(context: dg.OpExecutionContext, lakehouse: Lakehouse, tasks: list[Any]) -> list[Any]:
    """Computes, checks or writes some blocks. No reader sees their files yet."""
    with building(context.run, lakehouse, _kept_build) as build:
        return [file for task in tasks for file in perform(build, Task(*task))]


@dg.op(out={out.name: dg.Out(is_required=False, io_manager_key=out.io_manager_key) for out in tables.op.output_defs})
@discreet
def commit(context: dg.OpExecutionContext, lakehouse: Lakehouse, batches: list[list[Any]]) -> Iterator[Any]:
    """Gives each table's verdict, and commits the files of all its blocks together."""
    files = [DataFile(*file) for made in batches for file in made]
    with building(context.run, lakehouse, _kept_build) as build:
        yield from materialise(context, build, files)


@dg.graph(
    name="tables", ins={name: dg.GraphIn() for name in _INPUTS}, out={name: dg.GraphOut() for name in commit.outs}
)
def _in_batches(**ready: Any) -> Any:
    for number in ROUNDS:
        ready = {"before": _dealer(number)(**ready).map(batch.alias(f"batch_{number + 1}")).collect()}
    return dict(zip(commit.outs, commit(ready["before"]), strict=True))


_SPECS = {spec.key: spec for spec in tables.specs}
batched_tables = dg.AssetsDefinition.from_graph(
    _in_batches,
    keys_by_input_name=_INPUTS,
    keys_by_output_name=tables.keys_by_output_name,
    internal_asset_deps={name: {*tables.asset_deps[key]} for name, key in tables.keys_by_output_name.items()},
    partitions_def=generations,
    check_specs=graph.checks,
    can_subset=True,
).map_asset_specs(lambda spec: _SPECS[spec.key])
