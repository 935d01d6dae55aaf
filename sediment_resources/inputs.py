"""Find and open the files that a user names: local or on S3, plain or compressed."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from xopen import xopen

from sediment_resources.errors import ResourceError
from sediment_resources.objects import Folder, Objects, objects_at

QUIET_SECONDS = 600


@dataclass(frozen=True)
class InputFile:
    objects: Objects
    key: str
    named: bool
    """Whether the user named this very file, as opposed to a folder above it."""

    @property
    def name(self) -> str:
        return self.objects.uri(self.key)

    @property
    def settled(self) -> bool:
        """Whether to take the file as finished. An S3 object always is."""
        local = isinstance(self.objects, Folder)
        return self.named or not local or time.time() - Path(self.name).stat().st_mtime > QUIET_SECONDS

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with self.objects.open(self.key) as stream, xopen(stream, "rb", threads=0) as content:
            yield content


@dataclass(frozen=True)
class HeldFile:
    """A finished file that is in memory, such as a blob of git."""

    name: str
    content: bytes
    named: bool = False
    settled: bool = True

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content)


Readable = InputFile | HeldFile


def find_files(location: str) -> list[InputFile]:
    """The file at a location, or all the files below it but hidden ones."""
    objects = objects_at(location)
    if keys := objects.keys(""):
        return [InputFile(objects, key, named=False) for key in keys]
    if isinstance(objects, Folder) and objects.path.is_dir():
        return []
    parent, _, key = objects.root.rpartition("/")
    file = InputFile(objects_at(parent or "/"), key, named=True)
    try:
        file.objects.open(key).close()
    except FileNotFoundError:
        raise ResourceError(f"{location} does not exist") from None
    return [file]
