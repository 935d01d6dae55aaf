"""What Dagster is told of each table: its parents, columns, code version and checks."""

import inspect
from collections.abc import Iterable

import dagster as dg

from sediment_assets.defs import metadata
from sediment_assets.defs.context import generations
from sediment_assets.defs.sources import SOURCES
from sediment_assets.engine.catalog import STEPS, TABLES, code_of_table, is_ours, parents
from sediment_assets.engine.checks import Check, checks_of
from sediment_assets.engine.generations import ListedBuild
from sediment_assets.engine.table import Table
from sediment_assets.facts.catalog import STORED

BUILDS, FIT = "builds", "fit_to_publish"
TABLE_READER = "lakehouse_tables"
"""The key of the I/O manager that hands out these assets."""


def check_key(table: Table, check: Check) -> dg.AssetCheckKey:
    """The checks that tables have in common are reported as one, since each costs a run as much as a small table."""
    own = check.name in {declared.__name__ for declared in (*table.checks, *table.warnings)}
    name = check.name if own and not (table.published and is_ours(table)) else FIT
    return dg.AssetCheckKey(dg.AssetKey(table.name if table.published else BUILDS), name)


def _check_specs(steps: Iterable[Table]) -> list[dg.AssetCheckSpec]:
    parts: dict[dg.AssetCheckKey, list[Check]] = {}
    for step in steps:
        for check in checks_of(step):
            parts.setdefault(check_key(step, check), []).append(check)
    return [
        dg.AssetCheckSpec(
            key.name,
            asset=key.asset_key,
            description="\n".join(f"- `{check.name}`: {check.description}" for check in checks),
            blocking=any(check.blocking for check in checks),
        )
        for key, checks in parts.items()
    ]


def _table_spec(table: Table) -> dg.AssetSpec:
    return dg.AssetSpec(
        table.name,
        deps=sorted(parents(table.name)),
        description=table.description,
        group_name=table.group,
        metadata=metadata.columns(table.shape),
        code_version=code_of_table(table),
        kinds={"polars", "deltalake"},
        partitions_def=generations,
    )


_builds = dg.AssetSpec(
    BUILDS,
    deps=[*TABLES, *SOURCES],  # so that a run that reads them does so before it takes its snapshot
    description="Records a build that has passed its checks, and moves `current/` to it if its policy is active.",
    group_name="published",
    metadata=metadata.columns(ListedBuild),
    kinds={"deltalake"},
    partitions_def=generations,
)
facts = [
    dg.AssetSpec(
        name,
        group_name="facts",
        description=inspect.getdoc(shape),
        metadata=metadata.columns(shape),
        kinds={"deltalake"},
    ).with_io_manager_key(TABLE_READER)
    for name, shape in STORED.items()
]
tables = [spec.with_io_manager_key(TABLE_READER) for spec in (*map(_table_spec, TABLES.values()), _builds)]
checks = _check_specs(STEPS.values())
