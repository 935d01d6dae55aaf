"""What starts runs with no one watching."""

import json
import time

import dagster as dg
import polars as pl

from sediment_assets.defs import metadata
from sediment_assets.defs.context import NIGHTLY, Lakehouse, discreet
from sediment_assets.defs.partitions import list_generations
from sediment_assets.defs.resources import HEARTBEAT_SECONDS
from sediment_assets.engine.publishing.builds import snapshot_of
from sediment_assets.engine.publishing.current import served_labels
from sediment_assets.facts.catalog import STORED
from sediment_assets.ingest.landing import unread_files
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sync import inbox
from sediment_resources.settings import Settings

TICK_SECONDS = 15
PATIENCE_SECONDS = 10 * HEARTBEAT_SECONDS
"""After this long, failed work is tried again, and a run with no heartbeat is taken for dead."""
WORK_TAG = "sediment/work"
NIGHTS = dg.RunsFilter(job_name=NIGHTLY)


def _is_recent(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    queued = run.status is dg.DagsterRunStatus.QUEUED
    return queued or any(time.time() - event.timestamp < PATIENCE_SECONDS for event in events)


def _request(context: dg.SensorEvaluationContext, work: object, generation: str | None = None) -> dg.SensorResult:
    """Ask for a run, unless a night or the sensor's last run is going, or that has just failed at this very work.

    A run key would not do: Dagster never repeats one, so a passing fault would leave the work undone for good.
    """
    tags = {WORK_TAG: fingerprint(work)[:16]}
    own = dg.RunsFilter(tags={"dagster/sensor_name": context.sensor_name})
    for run in (run for wanted in (own, NIGHTS) for run in context.instance.get_runs(wanted, limit=1)):
        if _is_recent(context.instance, run):
            if not run.is_finished:
                return dg.SensorResult(skip_reason=f"waiting for the run {run.run_id}")
            if not run.is_success and run.tags.get(WORK_TAG) == tags[WORK_TAG]:
                return dg.SensorResult(skip_reason=f"the run {run.run_id} failed at this work; trying again later")
    return dg.SensorResult([dg.RunRequest(partition_key=generation, tags=tags)])


@discreet
def landing(context: dg.SensorEvaluationContext, lakehouse: Lakehouse) -> dg.SensorResult:
    """Ingests the deliveries of `sediment sync`, and the new and changed files of SEDIMENT_LANDING."""
    unread = [*inbox.waiting(lakehouse), *unread_files(lakehouse).items()]
    return _request(context, unread) if unread else dg.SensorResult(skip_reason="no file is new")


@discreet
def active_generation(context: dg.SensorEvaluationContext, lakehouse: Lakehouse) -> dg.SensorResult:
    """Builds after a quarantine, a release, a change of the active policy, or new facts."""
    generation, facts = list_generations(context.instance, lakehouse), lakehouse.facts()
    if not any(facts.versions.values()):
        return dg.SensorResult(skip_reason="the lakehouse has no facts")
    served, *others = served_labels(lakehouse)
    built = snapshot_of(lakehouse, served) if served and not others else None
    if built and (built.generation, built.fact_digests) == (generation, facts.digests):
        return dg.SensorResult(skip_reason=f"{generation} is up to date")
    return _request(context, [generation, facts.digests], generation)


@discreet
def fact_tables(context: dg.SensorEvaluationContext, lakehouse: Lakehouse) -> dg.SensorResult:
    """Shows each fact table's rows and version, whoever wrote it."""
    list_generations(context.instance, lakehouse)  # also while the sensor that builds is stopped
    seen, events = json.loads(context.cursor or "{}"), []
    for name in STORED:
        table = lakehouse.table(name)
        if seen.get(name) != (version := table.open().version()):
            seen[name], rows = version, table.scan(version).select(pl.len()).collect().item()
            events.append(dg.AssetMaterialization(name, metadata=metadata.stored(table.uri, version, rows)))
    return dg.SensorResult(asset_events=events, cursor=json.dumps(seen))


def sensors() -> list[dg.SensorDefinition]:
    on = dg.DefaultSensorStatus.RUNNING
    return [
        dg.sensor(job_name=job, default_status=on, description=tick.__doc__, minimum_interval_seconds=TICK_SECONDS)(
            tick
        )
        for tick, job in [(landing, "ingest"), (active_generation, "build"), (fact_tables, None)]
    ]


def every_night(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Brings in what is new, builds the active generation and publishes its bundle."""
    for run in context.instance.get_runs(NIGHTS, limit=1):
        if not run.is_finished and _is_recent(context.instance, run):
            return dg.SkipReason(f"the run {run.run_id} is still going")
    return dg.RunRequest()


def schedule(settings: Settings) -> dg.ScheduleDefinition:
    on = dg.DefaultScheduleStatus.RUNNING
    return dg.schedule(settings.nightly_cron, job_name=NIGHTLY, default_status=on, description=every_night.__doc__)(
        every_night
    )
