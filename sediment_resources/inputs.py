"""Find and open the files that a user names: local or on S3, plain or compressed."""

import io
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from sediment_resources.errors import ResourceError
from sediment_resources.objects import Folder, Objects, objects_at
from sediment_resources.opencode import session_lines, session_states

log = logging.getLogger("sediment")

QUIET_SECONDS = 600
_PIECE = re.compile(r"(.*(?:\.jsonl|full\.log|raw_transcript))\.\d{3}")
_DATABASE = re.compile(r"(?:^|/)opencode[^/]*\.db(-wal|-shm)?$")


@dataclass(frozen=True)
class InputFile:
    objects: Objects
    key: str
    named: bool
    """Whether the user named this very file, as opposed to a folder above it."""
    sequels: tuple["InputFile", ...] = ()
    """Its later pieces, if it was cut."""

    @property
    def name(self) -> str:
        return self.objects.uri(self.key)

    @property
    def state(self) -> tuple[int, float]:
        """Its size and when it was changed, in seconds since 1970."""
        if isinstance(self.objects, Folder):
            return (status := Path(self.name).stat()).st_size, status.st_mtime
        return next(
            (size, time) for key, size, time in self.objects.entries(self.key.rpartition("/")[0]) if key == self.key
        )

    @property
    def settled(self) -> bool:
        """Whether to take the file as finished. An S3 object always is."""
        local = isinstance(self.objects, Folder)
        return self.named or not local or time.time() - self.state[1] > QUIET_SECONDS

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with self.objects.open(self.key) as stream, xopen(stream, "rb", threads=0) as content:
            rest = (piece.objects.get(piece.key) for piece in self.sequels)
            yield io.BytesIO(b"\n".join([content.read(), *rest])) if self.sequels else content


@dataclass(frozen=True)
class StoredSession(InputFile):
    """One session of OpenCode's database, as if it were a file. Its key is the database's, `#` and its id."""

    rows: int = 0
    changed: float = 0

    @property
    def state(self) -> tuple[int, float]:
        return self.rows, self.changed

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        database, _, session = self.name.rpartition("#")
        yield io.BytesIO(session_lines(Path(database), session))


def _unpacked(file: InputFile) -> list[InputFile]:
    if not (isinstance(file.objects, Folder) and (found := _DATABASE.search(file.key))):
        return [file]
    try:
        states = {} if found[1] else session_states(Path(file.name))
    except ResourceError as error:
        if file.named:
            raise
        log.warning("%s", error)
        return []
    return [StoredSession(file.objects, f"{file.key}#{name}", False, (), *state) for name, state in states.items()]


@dataclass(frozen=True)
class HeldFile:
    """A finished file that is in memory, such as a blob of git."""

    name: str
    content: bytes
    named: bool = False
    settled: bool = True
    metadata: Callable[[], dict[str, Any]] = dict
    """What its checkpoint says of it."""

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content)


Readable = InputFile | HeldFile


def in_pieces(names: Iterable[str]) -> list[list[str]]:
    """The names of each file's pieces. Entire cuts `full.jsonl` between lines, and goes on in `full.jsonl.001`."""
    files: dict[str, list[str]] = {}
    for name in sorted(names):
        found = _PIECE.fullmatch(name)
        files.setdefault(found[1] if found and found[1] in files else name, []).append(name)
    return list(files.values())


def as_whole(files: list[InputFile]) -> list[InputFile]:
    """The files in their order, each with the later pieces that are among them."""
    by_name = {file.name: file for file in files}
    sequels = {first: tuple(by_name[name] for name in rest) for first, *rest in in_pieces(by_name)}
    return [replace(file, sequels=sequels[name]) for name, file in by_name.items() if name in sequels]


def find_files(location: str, *, named: bool = True) -> list[InputFile]:
    """The file at a location, or all the files below it but hidden ones."""
    objects = objects_at(location)
    if keys := objects.keys(""):
        return [each for key in keys for each in _unpacked(InputFile(objects, key, named=False))]
    if isinstance(objects, Folder) and objects.path.is_dir():
        return []
    parent, _, key = objects.root.rpartition("/")
    file = InputFile(objects_at(parent or "/"), key, named)
    try:
        file.objects.open(key).close()
    except FileNotFoundError:
        raise ResourceError(f"{location} does not exist") from None
    return _unpacked(file)
