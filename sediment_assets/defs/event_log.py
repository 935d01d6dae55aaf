"""Keep SQLite's connections open for the length of a run.

Dagster makes a new engine for each of a run's thousand queries, which takes longer than building a small lakehouse.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import dagster as dg
from sqlalchemy import Connection, Engine, create_engine, event

BUSY_SECONDS = 30


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    log: Any = instance.event_log_storage
    if not hasattr(log, "conn_string_for_shard"):  # it is not SQLite
        yield
        return
    run_connection, engines = log.run_connection, dict[str, Engine]()

    def connect(shard: str = "index") -> AbstractContextManager[Connection]:
        if shard not in engines:
            with run_connection(shard):  # which creates the database
                engines[shard] = create_engine(log.conn_string_for_shard(shard), connect_args={"timeout": BUSY_SECONDS})
            # With a write-ahead log, a power cut can then lose the last events, but not damage the file.
            event.listen(engines[shard], "connect", lambda opened, _: opened.execute("PRAGMA synchronous=NORMAL"))
        return engines[shard].begin()

    replaced = {"run_connection": connect, "index_connection": connect, "has_table": cache(log.has_table)}
    vars(log).update(replaced)
    try:
        yield
    finally:
        for name in replaced:
            delattr(log, name)
        for engine in engines.values():
            engine.dispose()
