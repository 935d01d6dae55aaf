"""What a laptop remembers between syncs, and its outbox.

One transaction puts a delivery into the outbox and marks its records as packed, so a sync may be killed at any point.
"""

import json
import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from sediment_assets.errors import InputError
from sediment_assets.sync.home import state_folder

PATIENCE_SECONDS = 3600
_TABLES = (
    "notes (name PRIMARY KEY, value)",
    "verdicts (transcript PRIMARY KEY, value)",
    "packed (transcript PRIMARY KEY, state, digests)",
    "outbox (name PRIMARY KEY, value, content)",
)


class Waiting(NamedTuple):
    """A delivery in the outbox."""

    name: str
    transcript: str
    agent: str
    clones: list[str]
    """The opted-in folders that its sessions worked in or edited."""
    calls: int
    records: int
    redactions: int
    size: int


class Ledger:
    def __init__(self, database: sqlite3.Connection, dry_run: bool) -> None:
        self._database, self._dry_run, self._run = database, dry_run, database.execute

    def commit(self) -> None:
        if not self._dry_run:
            self._database.commit()

    def note(self, name: str) -> Any:
        found = self._run("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return found and json.loads(found[0])

    def set_note(self, name: str, value: Any) -> None:
        self._run("REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])

    def look_again(self) -> None:
        """Have the next sync judge every transcript anew."""
        self._run("DELETE FROM notes")

    def forget_deliveries(self) -> None:
        self.look_again()
        self._run("DELETE FROM packed")

    def verdicts(self) -> dict[str, Any]:
        return {json.loads(name): json.loads(value) for name, value in self._run("SELECT * FROM verdicts")}

    def set_verdict(self, transcript: str, verdict: Any) -> None:
        self._run("REPLACE INTO verdicts VALUES (?, ?)", [json.dumps(transcript), json.dumps(verdict)])

    def keep_verdicts(self, transcripts: Container[str]) -> None:
        gone = [[json.dumps(name)] for name in self.verdicts() if name not in transcripts]
        self._database.executemany("DELETE FROM verdicts WHERE transcript = ?", gone)

    def packed_states(self) -> dict[str, Any]:
        """The state in which each transcript was last packed."""
        rows = self._run("SELECT transcript, state FROM packed")
        return {json.loads(name): json.loads(state) for name, state in rows}

    def digests(self, transcript: str) -> set[str]:
        found = self._run("SELECT digests FROM packed WHERE transcript = ?", [json.dumps(transcript)]).fetchone()
        return set(found[0].split() if found else ())

    def set_packed(self, transcript: str, state: Any, digests: set[str]) -> None:
        self._run("REPLACE INTO packed VALUES (?, ?, ?)", [*map(json.dumps, (transcript, state)), " ".join(digests)])

    def put(self, waiting: Waiting, content: bytes) -> None:
        self._run("REPLACE INTO outbox VALUES (?, ?, ?)", [waiting.name, json.dumps(waiting), content])

    def outbox(self) -> list[Waiting]:
        return [Waiting(*json.loads(value)) for (value,) in self._run("SELECT value FROM outbox ORDER BY rowid")]

    def content(self, waiting: Waiting) -> bytes:
        return bytes(self._run("SELECT content FROM outbox WHERE name = ?", [waiting.name]).fetchone()[0])

    def remove(self, waiting: Waiting) -> None:
        self._run("DELETE FROM outbox WHERE name = ?", [waiting.name])

    def move(self, old: str, new: str) -> None:
        """What waits follows its repository to another clone."""
        for waiting in self.outbox():
            moved = waiting._replace(clones=[new if clone == old else clone for clone in waiting.clones])
            self._run("UPDATE outbox SET value = ? WHERE name = ?", [json.dumps(moved), waiting.name])

    def keep_only(self, clones: set[str]) -> None:
        """Drop what waits for any other repository. Opting it in again packs its transcripts anew."""
        for waiting in self.outbox():
            if not clones.issuperset(waiting.clones):
                self.remove(waiting)
                self._run("DELETE FROM packed WHERE transcript = ?", [json.dumps(waiting.transcript)])


@contextmanager
def opened(*, dry_run: bool = False) -> Iterator[Ledger]:
    """It waits for any other sync to end. A dry run's changes are never committed."""
    file = state_folder() / "ledger.sqlite"
    try:
        with closing(sqlite3.connect(file, timeout=PATIENCE_SECONDS)) as database:
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("BEGIN EXCLUSIVE")
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # so the lock outlasts each commit
            for table in _TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            yield (ledger := Ledger(database, dry_run))
            ledger.commit()
    except sqlite3.OperationalError as error:
        raise InputError(f"{file} cannot be used: {error}") from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} is damaged ({error}); remove it, and all is delivered again") from None
