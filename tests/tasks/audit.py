"""Grade the reference patch and the empty one on every task of a lakehouse, or run each task of a Harbor export."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from sediment_assets import grade, load
from tests.tasks.containers import container, reward_after

JOBS = int(os.environ.get("JOBS", 2))


def graded(task, lakehouse, times):
    reference, empty = (
        [grade(task["task_id"], patch, lakehouse=lakehouse).reward for _ in range(times)]
        for patch in (task["patch"], "")
    )
    print(task["task_id"], "reference", reference, "empty", empty, flush=True)
    return all(reference) and not any(empty)


def solved(task, cache):
    with container(task, (task / "environment/install.sh").read_text(), cache) as run:
        reward = reward_after(run, "bash /solution/solve.sh")
    print(task.name, "reward", reward, flush=True)
    return reward == 1


def main(folder, times="3", only=""):
    with ThreadPoolExecutor(JOBS) as pool, TemporaryDirectory() as cache:
        if Path(folder, "lakehouse.json").exists():
            tasks = (
                load("verified_tasks", lakehouse=folder).frame().filter(pl.col("task_id").str.contains(only)).to_dicts()
            )
            sound = list(pool.map(lambda task: graded(task, folder, int(times)), tasks))
        else:
            files = sorted(Path(folder).resolve().rglob("task.toml"))
            sound = list(pool.map(lambda file: solved(file.parent, Path(cache)), files))
    print(f"{sum(sound)} of {len(sound)} tasks are as they should be")
    sys.exit(not (sound and all(sound)))


if __name__ == "__main__":
    main(*sys.argv[1:])
