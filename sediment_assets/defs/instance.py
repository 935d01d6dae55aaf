"""The Dagster instance of a lakehouse, and running the build job on it."""

import io
import os
import sqlite3
import sys
from collections.abc import Iterable, Mapping
from contextlib import closing, redirect_stderr, redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Any, TextIO

import dagster as dg
from filelock import FileLock

from sediment_assets.defs.context import BUILD_TAG, GENERATIONS, PARTITION_TAG, StepFailure
from sediment_assets.defs.event_log import OpenEventLog
from sediment_assets.defs.partitions import list_generations
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import save_snapshot
from sediment_assets.errors import InputError
from sediment_resources.errors import ResourceError
from sediment_resources.objects import Folder
from sediment_resources.settings import Settings, without_credentials

BUILD, PUBLISH = "build", "publish"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SQLITE = (files("sediment_assets.defs") / "dagster.yaml").read_bytes()
POSTGRES = b"storage:\n  postgres:\n    postgres_url:\n      env: SEDIMENT_POSTGRES_URL\n"
DATABASES = ("history/runs.db", "history/runs/index.db", "history/runs/.db", "schedules/schedules.db")
WORKSPACE = b"load_from:\n  - python_module: sediment_assets.definitions\n"


def dagster_home(store: Store) -> Path:
    """The user's DAGSTER_HOME, else a folder of the lakehouse's, with dagster.yaml and workspace.yaml in it."""
    if store.settings.celery_broker and not store.settings.postgres_url:
        raise InputError("workers report to Dagster through PostgreSQL; set SEDIMENT_POSTGRES_URL too")
    home = Folder(os.environ.get("DAGSTER_HOME") or str(store.local_folder / "state" / "dagster"))
    config = SQLITE + POSTGRES * bool(store.settings.postgres_url)
    if not (home.path / "workspace.yaml").exists():
        home.put("workspace.yaml", WORKSPACE)
    found = home.get("dagster.yaml") if (home.path / "dagster.yaml").exists() else None
    if found != config and (found is None or found.startswith(config.splitlines()[0])):
        home.put("dagster.yaml", config)
    return home.path


def export_postgres_url(settings: Settings) -> None:
    """Dagster looks for it in the environment, and we may have it from a `.env` file."""
    if settings.postgres_url:
        os.environ["SEDIMENT_POSTGRES_URL"] = settings.postgres_url.get_secret_value()


def _drop_damaged_databases(home: Path) -> None:
    """They hold only the history of runs, and Dagster makes them again."""
    for file in filter(Path.exists, (home / name for name in DATABASES)):
        try:
            with closing(sqlite3.connect(file)) as database:
                database.execute("select count(*) from sqlite_master")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                for suffix in ("", "-wal", "-shm"):
                    file.with_name(file.name + suffix).unlink(missing_ok=True)


def _overrides(home: Path) -> dict[str, Any]:
    """None for PostgreSQL, or for a dagster.yaml that the user has made their own."""
    if (home / "dagster.yaml").read_bytes() != SQLITE:
        return {}
    log = {"module": OpenEventLog.__module__, "class": OpenEventLog.__name__}
    return {"event_log_storage": log | {"config": {"base_dir": str(home / "history" / "runs")}}}


def open_instance(store: Store) -> dg.DagsterInstance:
    """The instance, with a partition for each generation that can be built."""
    home = dagster_home(store)
    export_postgres_url(store.settings)
    with FileLock(home / "setup.lock"):  # SQLite's tables cannot be created by two at once
        if not os.environ.get("DAGSTER_HOME"):
            _drop_damaged_databases(home)
        instance = dg.DagsterInstance.local_temp(str(home), _overrides(home))
        list_generations(instance, store)
    return instance


def first_failure(events: Iterable[dg.DagsterEvent]) -> str:
    failures = [event for event in events if event.is_step_failure or event.is_job_failure]
    error = getattr(failures[0].event_specific_data, "error", None) if failures else None
    while error and error.cause:
        error = error.cause
    return without_credentials(error.message.partition(": ")[2].strip()) if error else "it was stopped"


class _Terminal(io.TextIOBase):
    """Has no file descriptor. Dagster would divert that into the run's log, and echo it late or not at all."""

    def __init__(self, stream: TextIO) -> None:
        self.write = stream.write  # type: ignore[method-assign]


def job_named(name: str) -> dg.JobDefinition:
    """Workers make the job anew by calling this."""
    from sediment_assets.defs.location import definitions  # one of which runs a job

    return definitions(Settings()).resolve_job_def(name)


def run_job(
    instance: dg.DagsterInstance,
    store: Store,
    snapshot: Snapshot,
    name: str,
    config: Mapping[str, Any],
    *,
    here: bool = False,
) -> str:
    """Run a job of the snapshot's generation, on the workers or else in this process. Gives the run's id."""
    tags = {BUILD_TAG: save_snapshot(store, snapshot), PARTITION_TAG: snapshot.generation}
    instance.add_dynamic_partitions(GENERATIONS, [snapshot.generation])  # a quarantine may have come since
    if store.settings.celery_broker and not here:
        job = dg.build_reconstructable_job(__name__, job_named.__name__, (name,))
        result = dg.execute_job(job, instance, {**QUIET, **config}, tags)
        if not result.success:
            raise ResourceError(f"the run {result.run_id} failed: {first_failure(result.all_events)}")
        return result.run_id
    try:
        with redirect_stdout(_Terminal(sys.stderr)), redirect_stderr(_Terminal(sys.stderr)):
            run = job_named(name).execute_in_process
            return run(QUIET, instance, snapshot.generation, tags=tags, resources={"lakehouse": store}).run_id
    except StepFailure as failure:
        raise failure.error from None
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None


def run_build(store: Store, snapshot: Snapshot) -> None:
    """Run the job that the UI runs."""
    with open_instance(store) as instance:
        run_job(instance, store, snapshot, BUILD, {})
