"""The assets around the tables: the facts and the snapshot before them, the build and its bundle after them."""

import inspect
import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.defs import metadata
from sediment_assets.defs.context import Lakehouse, StepFailure, build_of, discreet, generations
from sediment_assets.engine.checks import CHECKS
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.publishing.builds import builds_table, latest_build
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.running import faults_of
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import STORED

SHOWN_FAULTS = 20
log = logging.getLogger("sediment")

facts = [
    dg.AssetSpec(
        name,
        group_name="facts",
        description=inspect.getdoc(shape),
        metadata=metadata.columns(shape),
        kinds={"deltalake"},
    )
    for name, shape in STORED.items()
]


@dg.asset(
    partitions_def=generations,
    group_name="snapshot",
    deps=[*sorted(STORED.keys() - {"rejects"}), "github", "memory_summaries"],
    kinds={"git"},
)
@discreet
def snapshot(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> dg.MaterializeResult[None]:
    """Refreshes the mirrors, and fixes the version of every fact table that the run reads."""
    taken = build_of(context, lakehouse).snapshot
    if failed := {key: state.error for key, state in taken.mirrors.items() if state.error}:
        context.log.warning(f"mirrors were not refreshed: {failed}")
    details = taken.model_dump(include={"policy", "fact_versions"})
    return dg.MaterializeResult(metadata=details | {"build_id": taken.build_id, "mirrors_not_refreshed": failed})


def _verdict(check: str, faults: list[str], blocks: bool) -> dg.AssetCheckResult:
    if faults and not blocks:
        log.warning("the check %s failed: %s", check, faults[0])
    return dg.AssetCheckResult(
        check_name=check,
        passed=not faults,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        metadata={"faults": len(faults), "examples": faults[:SHOWN_FAULTS]},
    )


@dg.asset(
    partitions_def=generations,
    group_name="published",
    deps=["skips"],
    metadata=metadata.columns(BuildRecord),
    kinds={"deltalake"},
    # The checks share the step, so that no selection of assets can publish without them.
    check_specs=[
        dg.AssetCheckSpec(name, asset="builds", description=check.description, blocking=check.blocking)
        for name, check in CHECKS.items()
    ],
)
def builds(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
    """Checks the build and publishes it: a row with every table's version, and `current/` if its policy is active."""
    build = discreet(build_of)(context, lakehouse)
    faults = discreet(faults_of)(build)
    blocks = [name for name, check in CHECKS.items() if check.blocks(build.snapshot.policy)]
    verdicts = [_verdict(check, found, check in blocks) for check, found in faults.items()]
    if grave := [fault for check in blocks for fault in faults[check]]:
        yield from verdicts
        raise StepFailure(InputError(f"the build was not published, since {grave[0]}; please report this as a bug"))
    try:
        record = discreet(finish)(build)
    except StepFailure:
        yield from verdicts
        raise
    table = builds_table(lakehouse)
    details: dict[str, Any] = {"build_id": record.build_id, "rows": {made.name: made.rows for made in record.tables}}
    yield dg.MaterializeResult(metadata=metadata.stored(table.uri, table.open().version(), record.sequence) | details)
    yield from verdicts


@dg.asset(partitions_def=generations, group_name="published", deps=["builds"], kinds={"json"})
@discreet
def bundle(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> dg.MaterializeResult[None]:
    """The build as a bundle of JSON Lines files, in SEDIMENT_BUNDLES. Each policy keeps its newest bundles."""
    from sediment_assets.export.bundle.nightly import publish_bundle  # a build from the command line has no use for it

    build = build_of(context, lakehouse)
    if (record := latest_build(lakehouse, build_id=build.snapshot.build_id)) is None:
        raise InputError(f"{context.partition_key} is missing or out of date; materialise `builds` first")
    return dg.MaterializeResult(metadata={"dagster/uri": publish_bundle(build, record), "build_id": record.build_id})
