"""Run a process until it ends or passes a limit of time, memory or output."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

import psutil

OUTPUT_BYTES = 64 * 2**20
TAIL_BYTES = 4000
WATCH_SECONDS = 0.5
Excess = Literal["timed_out", "out_of_memory", "too_much_output"]


class Exit(NamedTuple):
    status: int
    excess: Excess | None
    output: str
    """The end of it."""


def _memory(pid: int) -> int:
    """Of a process and all below it. A limit on address space would stop runtimes that only reserve it."""
    used = 0
    with suppress(psutil.Error):
        for process in (first := psutil.Process(pid), *first.children(recursive=True)):
            with suppress(psutil.Error):
                used += process.memory_info().rss
    return used


@dataclass(frozen=True)
class Limits:
    seconds: int
    memory_mib: int
    cancelled: Event = field(default_factory=Event)

    def _excess(self, pid: int, began: float, written: int) -> Excess | None:
        if self.cancelled.is_set() or time.monotonic() - began > self.seconds:
            return "timed_out"
        if written > OUTPUT_BYTES:
            return "too_much_output"
        return "out_of_memory" if _memory(pid) > self.memory_mib * 2**20 else None

    def run(self, argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> Exit:
        began, excess = time.monotonic(), None
        with tempfile.TemporaryFile("a+b") as log:
            process = subprocess.Popen(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            try:
                while process.returncode is None and not excess:
                    try:
                        process.wait(WATCH_SECONDS)
                    except subprocess.TimeoutExpired:
                        excess = self._excess(process.pid, began, os.fstat(log.fileno()).st_size)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(max(0, os.fstat(log.fileno()).st_size - TAIL_BYTES))
            return Exit(process.returncode, excess, log.read(TAIL_BYTES).decode(errors="replace"))
