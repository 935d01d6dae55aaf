"""A build as one subsettable asset, so that Dagster's cost for a step is paid once."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from sediment_assets.defs import graph, metadata
from sediment_assets.defs.context import Context, Lakehouse, building, discreet
from sediment_assets.defs.graph import BUILDS, check_key
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, TABLES, code_of_table, in_order
from sediment_assets.engine.checks import Faults, checks_of, grave
from sediment_assets.engine.generations import TableVersion
from sediment_assets.engine.pool import do_rounds
from sediment_assets.engine.publishing.builds import all_builds, builds_table
from sediment_assets.engine.publishing.publish import finish, refuse_superseded
from sediment_assets.engine.rounds import Wanted
from sediment_assets.engine.running import run_steps
from sediment_assets.errors import InputError
from sediment_resources.delta import DataFile

SHOWN_FAULTS = 20
log = logging.getLogger("sediment")


def wanted_by(context: Context) -> Wanted:
    """The selected tables need all that they read. `builds` needs every step, and every check."""
    assets, asked = {key.path[0] for key in context.selected_asset_keys}, context.selected_asset_check_keys
    checked = [
        name
        for name, step in STEPS.items()
        if BUILDS in assets or any(check_key(step, check) in asked for check in checks_of(step))
    ]
    return Wanted(assets - {BUILDS}, in_order(STEPS if BUILDS in assets else assets), checked)


def _written(context: Context, build: Build, table: TableVersion) -> Any:
    """The event of a table, be it selected or one that the selection lacked."""
    name, details = table.name, metadata.built(build, table)
    refuse_superseded(build)  # its partition leaves the list, which Dagster would report in its own terms
    if dg.AssetKey(name) in context.selected_asset_keys:
        return dg.MaterializeResult(asset_key=name, metadata=details, data_version=dg.DataVersion(build.content(name)))
    tags = {metadata.DATA_VERSION: build.content(name), "dagster/code_version": code_of_table(TABLES[name])}
    return dg.AssetMaterialization(name, metadata=details, partition=build.snapshot.generation, tags=tags)


def _verdict(build: Build, key: dg.AssetCheckKey, faults: Faults) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR if grave(faults, build.snapshot.policy) else dg.AssetCheckSeverity.WARN
    examples = [fault for _, found in faults for fault in found[:SHOWN_FAULTS]]
    details: dict[str, Any] = {check.name: len(found) for check, found in faults} | {"examples": examples}
    return dg.AssetCheckResult(
        asset_key=key.asset_key, check_name=key.name, passed=not examples, severity=severity, metadata=details
    )


def _recorded(build: Build) -> dg.MaterializeResult[None]:
    record, table, snapshot = finish(build), builds_table(build.store), build.snapshot
    details = metadata.stored(table.uri, table.open().version(), len(all_builds(build.store))) | metadata.of_build(
        snapshot
    )
    details |= {"rows": {made.name: made.rows for made in record.tables}, "fact_versions": snapshot.fact_versions}
    details["mirrors_not_refreshed"] = {key: state.error for key, state in snapshot.mirrors.items() if state.error}
    return dg.MaterializeResult(asset_key=BUILDS, metadata=details, data_version=dg.DataVersion(record.build_id))


def materialise(context: Context, build: Build, files: Iterable[DataFile]) -> Iterator[Any]:
    """Write the run's selection and what it lacks. `builds` comes last, and only if no step has a grave fault."""
    assets, asked = {key.path[0] for key in context.selected_asset_keys}, context.selected_asset_check_keys
    waiting: dict[dg.AssetCheckKey, Faults] = {}
    blocking, policy = list[str](), build.snapshot.policy

    def verdicts(asset: str) -> Iterator[dg.AssetCheckResult]:
        return (_verdict(build, key, waiting[key]) for key in waiting if key in asked and key.asset_key.path == [asset])

    for name, faults, table in run_steps(build, wanted_by(context), files):
        if table:
            yield _written(context, build, table)
        for check, found in faults:
            waiting.setdefault(check_key(STEPS[name], check), []).append((check, found))
            if found and not check.blocks(policy):
                log.warning("the check %s failed: %s", check.name, found[0])
        blocking += grave(faults, policy)
        yield from verdicts(name)
    try:
        if blocking:
            raise InputError(f"the build was not published, since {blocking[0]}")
        if BUILDS in assets:
            yield _recorded(build)
    except Exception:
        yield from verdicts(BUILDS)
        raise
    yield from verdicts(BUILDS)


@dg.multi_asset(specs=graph.tables, check_specs=graph.checks, can_subset=True)
@discreet
def tables(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
    """Checks and writes the selected tables and those that they lack, from one snapshot."""
    with building(context.run, lakehouse) as build:
        yield from materialise(context, build, do_rounds(build, wanted_by(context)))
