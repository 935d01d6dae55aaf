"""The sensor that tells of trouble. It asks Dagster alone, so that it works while the lakehouse is down."""

import json
import time

import dagster as dg

from sediment_assets.defs.context import NIGHTLY
from sediment_assets.defs.instance import first_failure
from sediment_assets.defs.night import NIGHT, longest_wait
from sediment_assets.defs.sources import NOT_SILENT, WAS_READ, faults
from sediment_resources.alerts import channels, send
from sediment_resources.errors import ResourceError
from sediment_resources.settings import Settings

TICK_SECONDS = 30
THE_NIGHT = "the night"


def last_night(instance: dg.DagsterInstance) -> float | None:
    """When a night last published."""
    event = instance.get_latest_materialization_event(NIGHT)
    return event.timestamp if event else None


def missed_since(seconds: float) -> str:
    return f"it was missed: none has ended since {time.strftime('%Y-%m-%d %H:%M', time.gmtime(seconds))} UTC"


def failed_night(instance: dg.DagsterInstance) -> str | None:
    """Why the last night that ended did not publish, unless one has since."""
    ended = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    for record in instance.get_run_records(dg.RunsFilter(job_name=NIGHTLY, statuses=ended), limit=1):
        run = record.dagster_run
        if run.is_failure and (last_night(instance) or 0) < record.create_timestamp.timestamp():
            events = (entry.dagster_event for entry in instance.all_logs(run.run_id))
            return f"the run {run.run_id} failed: {first_failure(filter(None, events))}"
    return None


def _incidents(instance: dg.DagsterInstance, settings: Settings, watched_since: float) -> dict[str, str]:
    """A night that fails is missed too, so both are one incident. Dagster judges no asset before its first event."""
    found = {f"{source} cannot be read": cause for source, cause in faults(instance, WAS_READ).items()}
    found |= {f"{source} is silent": cause for source, cause in faults(instance, NOT_SILENT).items()}
    if last := last_night(instance):
        freshness = instance.get_freshness_state_records([NIGHT]).get(NIGHT)
        missed = freshness is not None and freshness.freshness_state.value == "FAIL"
    else:
        missed = time.time() - watched_since > longest_wait(settings).total_seconds()
    if cause := failed_night(instance) or (missed and missed_since(last or watched_since)):
        found[THE_NIGHT] = cause
    return found


def alerts_sensor(settings: Settings) -> dg.SensorDefinition:
    status = dg.DefaultSensorStatus.RUNNING if channels(settings) else dg.DefaultSensorStatus.STOPPED

    @dg.sensor(default_status=status, minimum_interval_seconds=TICK_SECONDS)
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Tells SEDIMENT_ALERT_WEBHOOK and SEDIMENT_ALERT_COMMAND of each incident, once for as long as it lasts."""
        told = json.loads(context.cursor or "{}")
        incidents, undelivered = _incidents(context.instance, settings, told.setdefault("since", time.time())), []
        for channel in channels(settings):
            told[channel] = [subject for subject in told.get(channel, ()) if subject in incidents]
            if new := {subject: cause for subject, cause in incidents.items() if subject not in told[channel]}:
                try:
                    send(settings, channel, new)
                    told[channel] += new
                except ResourceError as error:  # a tick that raised would lose what the other channel was told
                    context.log.error(str(error))
                    undelivered.append(f"{error}, and is tried again")
        context.update_cursor(json.dumps(told))
        return dg.SkipReason("; ".join([f"open incidents: {len(incidents)}", *undelivered]))

    return alerts
