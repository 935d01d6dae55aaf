"""Work on a build's tables in threads, while Dagster starts and records them one by one."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES, in_order
from sediment_assets.engine.checks import run_checks
from sediment_assets.engine.generations import TableVersion
from sediment_assets.engine.publishing.publish import write_table
from sediment_assets.engine.threads import Pair


class Ahead(NamedTuple):
    build: Build
    tables: dict[str, Future[TableVersion]]
    faults: Future[dict[str, list[str]]]


AHEAD = ContextVar[Ahead | None]("ahead", default=None)


@contextmanager
def working_ahead(build: Build) -> Iterator[None]:
    """A step that fails here fails again, or is reported, when its table's asset is reached."""
    pool, tables = Pair(), {}
    for name in in_order():
        if name in TABLES:
            tables[name] = pool.submit(write_table, build, name)
        else:
            pool.submit(build.result, name)
    before = AHEAD.set(Ahead(build, tables, pool.submit(run_checks, build)))
    try:
        yield
    finally:
        AHEAD.reset(before)
        pool.shutdown(cancel_futures=True)


def table_of(build: Build, name: str) -> TableVersion:
    """Write a table, or wait for the thread that does."""
    return ahead.tables[name].result() if (ahead := AHEAD.get()) else write_table(build, name)


def faults_of(build: Build) -> dict[str, list[str]]:
    """Run the checks, or wait for the thread that does."""
    return ahead.faults.result() if (ahead := AHEAD.get()) else run_checks(build)
