"""Change the text in Dagster's databases and log files. Its own interface can only delete whole runs."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from sediment_resources.errors import ResourceError

BUSY_SECONDS, ROWS_AT_ONCE = 60, 2000
TABLES = (
    *("event_logs", "runs", "run_tags", "asset_keys", "asset_event_tags", "asset_check_executions"),
    *("job_ticks", "jobs", "instigators", "bulk_actions", "kvs"),
)


def _scrub(cursor: Any, present: Iterable[str], change: Callable[[str], str], slot: str) -> list[str]:
    """Gives the tables that changed. `slot` is the driver's placeholder."""
    changed = set()
    for table in {*present} & {*TABLES}:
        rows = [(-1,)]
        while rows:
            cursor.execute(f"SELECT id, * FROM {table} WHERE id > {rows[-1][0]} ORDER BY id LIMIT {ROWS_AT_ONCE}")
            columns, rows = [column[0] for column in cursor.description], cursor.fetchall()
            for row in rows:
                for column, value in zip(columns, row, strict=True):
                    if isinstance(value, str) and (new := change(value)) != value:
                        cursor.execute(f'UPDATE {table} SET "{column}" = {slot} WHERE id = {slot}', (new, row[0]))
                        changed.add(table)
    return sorted(changed)


def vacuum(database: sqlite3.Connection, file: Path) -> None:
    """SQLite keeps old values in its free pages and its journal."""
    database.execute("VACUUM")
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise ResourceError(f"{file} is in use; stop what has it open, and run the command again")


def scrub_home(home: Path, change: Callable[[str], str]) -> None:
    for file in sorted(file for folder in ("history", "schedules") for file in (home / folder).rglob("*.db")):
        try:
            with closing(sqlite3.connect(file, BUSY_SECONDS, isolation_level=None)) as database:
                present = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
                _scrub(database.cursor(), present, change, "?")
                vacuum(database, file)
        except sqlite3.DatabaseError as error:
            raise ResourceError(f"{file} cannot be changed ({error}); delete it, and run the command again") from None
    for file in (*home.glob("storage/*/compute_logs/*"), *home.glob("logs/**/*")):
        if file.is_file() and (new := change(old := file.read_bytes().decode(errors="surrogateescape"))) != old:
            file.write_bytes(new.encode(errors="surrogateescape"))


def scrub_postgres(url: str, change: Callable[[str], str]) -> None:
    import sqlalchemy

    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        cursor = connection.connection.cursor()
        for table in _scrub(cursor, sqlalchemy.inspect(connection).get_table_names(), change, "%s"):
            cursor.execute(f"VACUUM FULL {table}")
