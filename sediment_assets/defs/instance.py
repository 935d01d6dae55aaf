"""The Dagster instance of a lakehouse, and running the build job on it."""

import os
import uuid
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock

from sediment_assets.contracts.builds import Snapshot
from sediment_assets.defs.assets import generations
from sediment_assets.defs.location import defs
from sediment_assets.pipeline.runs import assign, buildable_generations
from sediment_assets.pipeline.store import Store

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def dagster_home(store: Store) -> Path:
    """The user's DAGSTER_HOME, else a folder of the lakehouse's, with SQLite and no telemetry."""
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home)
    folder = store.local_folder / "state" / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def open_instance(store: Store) -> dg.DagsterInstance:
    """The instance, with a partition for each generation that can be built."""
    home = dagster_home(store)
    with FileLock(home / "setup.lock"):  # SQLite's tables cannot be created by two at once
        if not (config := home / "dagster.yaml").exists():
            config.write_bytes((files("sediment_assets.defs") / "dagster.yaml").read_bytes())
        instance = dg.DagsterInstance.from_config(str(home))
        instance.add_dynamic_partitions(str(generations.name), buildable_generations(store))
    return instance


def run_build(store: Store, snapshot: Snapshot) -> None:
    """Run the job that the UI runs, in this process."""
    run_id = str(uuid.uuid4())
    assign(store, run_id, snapshot)
    with open_instance(store) as instance:
        defs.resolve_job_def("build").execute_in_process(
            QUIET, instance, snapshot.generation, run_id=run_id, resources={"lakehouse": store}
        )
