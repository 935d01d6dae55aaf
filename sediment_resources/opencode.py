"""OpenCode's database, which holds all its sessions. It is only read, and only the tables of conversations are."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from sediment_resources.errors import ResourceError

_STATES = """
    select session_id, count(*), max(time_updated) / 1000.0
    from (select session_id, time_updated from message union all select session_id, time_updated from part)
    group by session_id order by session_id
"""


def _rows(database: Path, *queries: str, **values: str) -> list[list[sqlite3.Row]]:
    """The answer to each query, as of one moment."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("begin")
            return [connection.execute(query, values).fetchall() for query in queries]
    except sqlite3.Error as error:
        raise ResourceError(f"{database} cannot be read as OpenCode's database: {error}") from error


def session_states(database: Path) -> dict[str, tuple[int, float]]:
    """How many rows each session has, and when the last was changed."""
    return {name: (count, changed) for name, count, changed in _rows(database, _STATES)[0]}


def session_lines(database: Path, session: str) -> bytes:
    """The session's record and then each message with its parts, a line each, in the shapes of `opencode export`."""
    (row,), messages, parts = _rows(
        database,
        "select * from session where id = :session",
        "select id, data from message where session_id = :session order by time_created, id",
        "select message_id, data from part where session_id = :session order by id",
        session=session,
    )
    known, of_message = dict(row), defaultdict(list)
    for message_id, data in parts:
        of_message[message_id].append(json.loads(data))
    info: dict[str, Any] = {name: known[name] for name in ("id", "directory", "version")}
    info |= {
        "projectID": known["project_id"],
        "parentID": known["parent_id"],
        "time": {"created": known["time_created"]},
    }
    lines: list[Any] = [{"info": info | {"permission": json.loads(known.get("permission") or "null")}}]
    lines += [{"info": json.loads(data) | {"id": name}, "parts": of_message[name]} for name, data in messages]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
