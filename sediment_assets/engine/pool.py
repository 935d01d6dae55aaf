"""Do the tasks of a build on one machine: in this process while they are few, else in one process for each core."""

import logging
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from threading import Lock

import loky

from sediment_assets.engine.blocks import REST
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.rounds import ROUNDS, Task, Wanted, perform, tasks_of
from sediment_assets.engine.threads import in_pairs, side_by_side
from sediment_resources.delta import DataFile
from sediment_resources.settings import Settings

WORTH_PROCESSES = 6
"""A day reaches about so many blocks of sessions, most in a few steps. Processes would cost more than they save."""
IDLE_SECONDS = 300
"""After this a process ends by itself, so none outlives a build that was killed."""
_ENVIRONMENT = {"POLARS_MAX_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
"""A process fills bounded caches, which loky would take for a leak."""
log = logging.getLogger("sediment")
_build: Build


def _start(settings: Settings, snapshot: Snapshot) -> None:
    global _build
    _build = Build(Store(settings), snapshot)


def _perform(task: Task) -> list[DataFile]:
    return perform(_build, task)


def _is_heavy(task: Task) -> bool:
    """A narrow table of another scope may have a new file for every block each night."""
    return task.block != REST and any(STEPS[name].scope == "session" for name in task.names)


def _shared(build: Build, pool: Executor, processes: int, tasks: list[Task]) -> list[list[DataFile]]:
    """This process is one of them. It holds the build anyway, and would keep that memory while it waited."""
    turn = Lock()

    def do(task: Task) -> list[DataFile]:
        if not turn.acquire(blocking=False):
            return pool.submit(_perform, task).result()
        try:
            return perform(build, task)
        finally:
            turn.release()

    return side_by_side(do, tasks, processes)


def do_rounds(build: Build, wanted: Wanted) -> list[DataFile]:
    """Gives the files that the tasks have written."""
    files, pool, settings = list[DataFile](), None, build.store.settings
    processes = settings.processes or loky.cpu_count()
    with ExitStack() as stack:
        for number in ROUNDS if build.scopes else ():
            tasks = tasks_of(build, wanted, number)
            if pool is None and processes > 1 and sum(map(_is_heavy, tasks)) > WORTH_PROCESSES:
                options = {"timeout": IDLE_SECONDS, "env": _ENVIRONMENT}
                pool = loky.ProcessPoolExecutor(
                    processes - 1, initializer=_start, initargs=(settings, build.snapshot), **options
                )
                stack.callback(pool.shutdown, kill_workers=True)
            if tasks:
                log.info("round %d of %d has %d blocks to do", number + 1, len(ROUNDS), len(tasks))
            here = map if processes == 1 else in_pairs
            for made in _shared(build, pool, processes, tasks) if pool else here(partial(perform, build), tasks):
                files += made
    return files
