"""Dagster's SQLite event log, in the same files, for a command that runs a job and ends."""

from contextlib import AbstractContextManager
from typing import Any, Self

from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy import Connection, Engine, create_engine

BUSY_SECONDS = 60


class OpenEventLog(SqliteEventLogStorage):
    """Keeps its databases open. Dagster's own connects and compiles its SQL anew for each of a build's events."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str | None, Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[Connection]:
        if run_id not in self._engines:
            with super().run_connection(run_id) as first:  # which creates the tables
                self._engines[run_id] = create_engine(first.engine.url, connect_args={"timeout": BUSY_SECONDS})
        return self._engines[run_id].begin()

    def index_connection(self) -> AbstractContextManager[Connection]:
        return self.run_connection("index")

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
