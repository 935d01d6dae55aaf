"""Polars, Parquet and git leave the interpreter free, so a second thread keeps a second core busy."""

import resource
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Lock
from typing import TypeVar

ROOMY_BYTES = 5 * 2**28
T = TypeVar("T")
A = TypeVar("A")


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_pairs(work: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """The results, in order. After an error nothing more is begun, and it is raised once all that was done is given.

    Two pieces of work need twice the memory, so they take turns once the process has grown large.
    """
    turn, errors = Lock(), list[BaseException]()

    def in_turn(item: A) -> T:
        with turn if _peak_bytes() > ROOMY_BYTES else nullcontext():
            return work(item)

    pool = ThreadPoolExecutor(2)
    try:
        for future in [pool.submit(in_turn, item) for item in items]:
            if future.cancelled():
                continue
            if error := future.exception():
                errors.append(error)
                pool.shutdown(cancel_futures=True)
            else:
                yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise errors[0]


def side_by_side(work: Callable[[A], T], items: Iterable[A], threads: int = 2) -> list[T]:
    """For work that mostly waits, or needs little memory. After an error nothing more is begun."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
