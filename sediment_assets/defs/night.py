"""The end of the night. It has no partition, since the active generation is known only once the sources are read."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice, pairwise
from typing import Any

import dagster as dg
from dagster._utils.schedules import cron_string_iterator, is_valid_cron_string

from sediment_assets.defs.context import NIGHTLY, Lakehouse, discreet
from sediment_assets.defs.instance import PUBLISH, run_job
from sediment_assets.defs.sources import CAUSES, SOURCES, WAS_READ, faults
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.errors import InputError
from sediment_resources.settings import Settings

NIGHT = dg.AssetKey("night")
_TICKS = 400
"""How many starts of the schedule are searched for its longest pause, such as a weekend."""
_all_read = dg.AssetCheckSpec(
    "all_were_read", asset=NIGHT, description="No source failed its check `was_read`.", blocking=True
)


def longest_wait(settings: Settings) -> timedelta:
    """The time from the end of one night within which the next must end."""
    if not is_valid_cron_string(settings.nightly_cron):
        raise InputError("SEDIMENT_NIGHTLY_CRON is no cron schedule; one looks like 0 2 * * *")
    starts = islice(cron_string_iterator(0, settings.nightly_cron, "UTC"), _TICKS)
    return max(later - earlier for earlier, later in pairwise(starts)) + timedelta(hours=settings.night_grace_hours)


def night_asset(settings: Settings) -> dg.AssetsDefinition:
    policy = dg.FreshnessPolicy.time_window(longest_wait(settings))

    @dg.asset(key=NIGHT, deps=SOURCES, group_name="published", check_specs=[_all_read], freshness_policy=policy)
    @discreet
    def night(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
        """Runs the job `publish` for the active generation. It is fresh while no night has been missed."""
        snapshot = take_snapshot(lakehouse, active_policy(lakehouse), refresh=True)
        config = {"resources": context.run.run_config.get("resources", {})}
        # In any other job this step may be on a worker, which must not wait for workers.
        run_id = run_job(context.instance, lakehouse, snapshot, PUBLISH, config, here=context.job_name != NIGHTLY)
        built = {"generation": snapshot.generation, "build_id": snapshot.build_id}
        yield dg.MaterializeResult(metadata=built | {"run": dg.MetadataValue.dagster_run(run_id)})
        unread = faults(context.instance, WAS_READ)
        yield dg.AssetCheckResult(passed=not unread, metadata={CAUSES: unread})

    return night
