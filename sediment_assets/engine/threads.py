"""Polars, Parquet and git leave the interpreter free, so a second thread keeps a second core busy."""

import resource
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from threading import Lock
from typing import Any, TypeVar

ROOMY_BYTES = 5 * 2**28
T = TypeVar("T")
A = TypeVar("A")


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Pair(ThreadPoolExecutor):
    """Two threads. Two pieces of work need twice the memory, so they take turns once the process has grown large."""

    def __init__(self) -> None:
        super().__init__(2)
        self._turn = Lock()

    def submit(self, work: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
        def in_turn() -> T:
            with self._turn if _peak_bytes() > ROOMY_BYTES else nullcontext():
                return work(*args, **options)

        return super().submit(in_turn)


def side_by_side(work: Callable[[A], T], items: Iterable[A]) -> list[T]:
    """For work that mostly waits, and needs little memory."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))
