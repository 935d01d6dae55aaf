"""Read another program's PostgreSQL database: one snapshot, in a transaction that cannot write."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from sediment_resources.errors import ResourceError

_URL = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
# As pg_dump does: a slow reader is not cut off, no value is rounded, and rows are never hidden without an error.
_SETTINGS = """
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET row_security = off;
    SET extra_float_digits = 3; SET timezone = 'UTC'; SET datestyle = ISO; SET synchronize_seqscans = off
"""
_AMBIGUOUS = re.compile(r"[^:]*:.*@.*@|.*password=.*@")
_MALFORMED = "the database's URL cannot be read; percent-encode the password, or leave it out and set PGPASSWORD"


def is_database(location: str) -> bool:
    return bool(_URL.match(location))


class Database:
    """`name` is its address without the user, the password and the options."""

    def __init__(self, name: str, connection: Any) -> None:
        self.name, self._connection = name, connection

    def rows(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(query, values)
            return list(cursor)

    def batches(self, query: str, size: int) -> Iterator[Sequence[tuple[Any, ...]]]:
        """A result of any length, which the server holds meanwhile."""
        with self._connection.cursor("batches") as cursor:
            cursor.execute(query)
            yield from iter(lambda: cursor.fetchmany(size), [])


def _address(location: str) -> tuple[str, dict[str, Any]]:
    """The driver is given the parts of the URL, since it quotes one that it cannot read, and so the password."""
    from sqlalchemy import exc, make_url

    if _AMBIGUOUS.match(rest := _URL.sub("", location, count=1)):  # a piece of the password would be taken for the host
        raise ResourceError(_MALFORMED)
    try:
        url = make_url(f"postgresql://{rest}")
    except (exc.ArgumentError, ValueError):
        raise ResourceError(_MALFORMED) from None
    given = url.translate_connect_args(username="user", database="dbname") | dict(url.query)
    return str(url.create("postgresql", host=url.host, port=url.port, database=url.database)), given


@contextmanager
def snapshot(location: str) -> Iterator[Database]:
    import psycopg2

    name, given = _address(location)
    try:
        with closing(psycopg2.connect(**{"connect_timeout": 30} | given | {"client_encoding": "UTF8"})) as connection:
            connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
            connection.cursor().execute(_SETTINGS)
            yield Database(name, connection)
    except psycopg2.Error as error:
        raise ResourceError(f"{name} cannot be read: {' '.join(str(error).split())}") from None
