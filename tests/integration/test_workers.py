"""A build on S3, PostgreSQL and two Celery workers that share no folder."""

import os
import re
import shutil
import signal
import subprocess
import time

import polars as pl
import sqlalchemy

from sediment_assets.demo.story import tell
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import latest_build
from sediment_assets.engine.publishing.files import generation_table
from sediment_resources.settings import Settings
from tests.conftest import Lake
from tests.integration.servers import KEY, PASSWORD, SECRET, wait_for


def query(postgres, statement):
    with postgres.connect() as connection:
        return connection.execute(sqlalchemy.text(statement)).all()


def steps(postgres):
    """For each step: the workers that took it, in order, and whether it has succeeded."""
    found = {}
    for step, kind, event in query(postgres, "SELECT step_key, dagster_event_type, event FROM event_logs ORDER BY id"):
        workers, done = found.get(step, ([], False))
        found[step] = (
            workers + [int(pid) for pid in re.findall(r"sediment-(\d+)@", event)],
            done or kind == "STEP_SUCCESS",
        )
    return found


def kill_in_a_step(postgres, workers, kind, victims):
    """Freeze a worker to be sure that it holds an unfinished step, then kill processes of it. Returns the step."""

    def held():
        unfinished = ((step, by) for step, (by, done) in steps(postgres).items() if kind in (step or "") and not done)
        return [(step, worker) for step, by in unfinished for worker in workers if by == [worker.pid]]

    while True:
        step, worker = wait_for(held, f"a step {kind} to start")[0]
        os.killpg(worker.pid, signal.SIGSTOP)
        time.sleep(0.5)  # for what it had sent to the database
        for pid in victims(worker) if (still := (step, worker) in held()) else ():
            os.kill(pid, signal.SIGKILL)
        os.killpg(worker.pid, signal.SIGCONT)
        if still:
            return step


def pool_of(worker):
    listed = subprocess.run(["ps", "-A", "-o", "pid=,pgid="], capture_output=True, text=True, check=True).stdout
    return [
        pid for pid, group in (map(int, line.split()) for line in listed.splitlines()) if group == worker.pid != pid
    ]


def tables(store):
    record = latest_build(store)
    uris = {table.name: generation_table(store, record.generation, table.name).uri for table in record.tables}
    return {name: sorted(map(repr, pl.read_delta(uri).iter_rows())) for name, uri in uris.items()}


def test_lost_workers_change_no_row(s3, postgres, redis, org, lake, machines, monkeypatch, tmp_path):
    monkeypatch.setenv("SEDIMENT_SHARDS", "2")
    monkeypatch.setenv("SEDIMENT_BLOCK_CALLS", "10")
    tell(org)
    lake.build()  # archives the mirror, so that the forge can go
    alone = Lake(org, Store(Settings(lakehouse=str(tmp_path / "alone"), block_calls=1000)))
    alone.build()
    shutil.rmtree(org.folder / "repositories")
    alone.publish("thorough")

    assert "no worker answers" in machines.run("operator", "doctor").stdout
    workers = [machines.start(name, "worker") for name in ("first", "second")]
    wait_for(lambda: "2 answer" in machines.run("operator", "doctor").stdout, "the workers")

    build = machines.start("operator", "build", "--policy", "thorough")
    interrupted = [
        kill_in_a_step(postgres, workers, "round", pool_of),
        kill_in_a_step(postgres, workers, "batch", lambda worker: [*pool_of(worker), worker.pid]),
    ]
    wait_for(lambda: build.poll() is not None, "the build")

    assert build.returncode == 0, (machines.folder / "operator" / "log").read_text()
    assert {step for step, (by, _) in steps(postgres).items() if step and len(by) > 1} == {*interrupted}
    assert len(generation_table(lake.store, latest_build(lake.store).generation, "session_splits").files()) > 1
    assert tables(lake.store) == tables(alone.store)

    stored = [query(postgres, f"SELECT * FROM {table}") for table in ("event_logs", "runs", "run_tags")]
    logs = str([tuple(row) for rows in stored for row in rows]) + "".join(
        log.read_text() for log in machines.folder.glob("*/log")
    )
    assert [secret for secret in (KEY, SECRET, PASSWORD) if secret in logs] == []
