"""What commands cost, with the processes that they start and the workers that serve them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil

from tests.integration.servers import free_port, postgresql, program, running, wait_for

SEDIMENT = Path(sys.executable).with_name("sediment")
SAMPLE_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mib: int
    """The most that all the processes held at once."""


def _family(roots: Sequence[subprocess.Popen]) -> tuple[float, int]:
    """The CPU seconds so far, and the bytes now. On Linux a page that processes share counts once."""
    cpu, memory = 0.0, 0
    with suppress(psutil.Error):
        for root in map(psutil.Process, (each.pid for each in roots)):
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    held = process.memory_full_info()
                    cpu, memory = cpu + sum(process.cpu_times()[:4]), memory + getattr(held, "pss", held.rss)
    return cpu, memory


def cost_of(commands: Sequence[list[object]], beside: Sequence[subprocess.Popen] = ()) -> Cost:
    """Run commands, each in a new process, as a user would."""
    start, cpu, peak = time.monotonic(), -_family(beside)[0], 0
    for command in commands:
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen([SEDIMENT, *map(str, command)], stdout=log, stderr=log)
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                peak = max(peak, _family([process, *beside])[1])
                time.sleep(SAMPLE_SECONDS if time.monotonic() - start > 10 else 0.1)
            if ended[1]:
                log.seek(0)
                sys.exit(log.read().decode())
        cpu += ended[2].ru_utime + ended[2].ru_stime
    return Cost(time.monotonic() - start, cpu + _family(beside)[0], peak >> 20)


@contextmanager
def cluster(folder: Path, workers: int) -> Iterator[list[subprocess.Popen]]:
    """Redis, PostgreSQL and workers that each stand for a machine of one core."""
    folder.mkdir()
    port, started = free_port(), []
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    settings = {"SEDIMENT_CELERY_BROKER": f"redis://127.0.0.1:{port}/0", "SEDIMENT_SHARDS": str(workers)}
    with ExitStack() as stack:
        if workers:
            stack.enter_context(running(redis, folder / "redis.log", port))
            settings["SEDIMENT_POSTGRES_URL"] = f"{stack.enter_context(postgresql())[0]}/postgres"
            stack.enter_context(patch.dict(os.environ, settings))
        for number in range(workers):
            log = stack.enter_context((folder / f"worker-{number}.log").open("w"))
            started.append(stack.enter_context(subprocess.Popen([SEDIMENT, "worker"], stdout=log, stderr=log)))
            stack.callback(started[-1].terminate)
            psutil.Process(started[-1].pid).cpu_affinity([number])
            wait_for(lambda log=log: "[queues]" in Path(log.name).read_text(), "a worker")
        yield started
