"""Plain objects under one root, in a local folder or on S3. An object appears whole or not at all."""

import errno
import io
import json
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from sediment_resources.errors import DamageError, ResourceError

DELETE_BATCH = 1000  # the most that S3 takes at once
_FOLDER_MARKER = re.compile(r"(/|_\$folder\$)\Z")  # of the S3 console, and of Hadoop


class Entry(NamedTuple):
    key: str
    size: int
    modified: float
    """In seconds since 1970."""


class Objects(ABC):
    root: str
    read_only = False
    """Then a table that is not there reads as empty, and is not created."""

    def uri(self, key: str) -> str:
        return f"{self.root}/{key}"

    def table_uri(self, key: str) -> str:
        """A folder's address as a Delta client takes it."""
        return self.uri(key)

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """Stream an object, or raise FileNotFoundError."""

    @abstractmethod
    def create(self, key: str, *, replace: bool = True, durable: bool = True) -> AbstractContextManager[IO[bytes]]:
        """A file that becomes the object when the block ends. Without `replace`, an existing object stays.

        Without `durable` nothing waits for the disk, so a power cut may damage it.
        """

    @abstractmethod
    def entries(self, prefix: str, *, drafts: bool = False) -> list[Entry]:
        """The objects in a folder and below it, sorted. With `drafts`, also those whose names start with a dot."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove these objects, if they are there."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Give an object that will never change a second key."""

    @abstractmethod
    def may_write(self) -> bool:
        """Whether this user may."""

    def at_best(self) -> AbstractContextManager[None]:
        """For writing a cache: a user who may only read, or whose disk is full, does without it."""
        return suppress(OSError, ResourceError)

    def keys(self, prefix: str) -> list[str]:
        return [entry.key for entry in self.entries(prefix)]

    def get(self, key: str) -> bytes:
        with self.open(key) as stream:
            return stream.read()

    def put(self, key: str, content: bytes, *, replace: bool = True, durable: bool = True) -> None:
        with self.create(key, replace=replace, durable=durable) as stream:
            stream.write(content)

    def get_json(self, key: str) -> Any:
        """A JSON document, or None if there is none."""
        try:
            return json.loads(self.get(key))
        except FileNotFoundError:
            return None
        except ValueError:
            raise DamageError(f"{self.uri(key)} is damaged; restore it from a backup") from None

    def cached_json(self, key: str) -> Any:
        """The same for a document that can be made again, so that a damaged one counts as none."""
        with suppress(DamageError):
            return self.get_json(key)

    def put_json(self, key: str, value: Any, *, durable: bool = True) -> None:
        self.put(key, json.dumps(value).encode(), durable=durable)

    def claim_json(self, key: str, value: Any) -> Any:
        """Store a document unless there is one already, and return the one that won."""
        self.put(key, json.dumps(value).encode(), replace=False)
        return self.get_json(key)


class Folder(Objects):
    def __init__(self, location: str) -> None:
        self.path = Path(location).expanduser().resolve()
        self.root = str(self.path)

    def may_write(self) -> bool:
        return os.access(self.path, os.W_OK)

    def open(self, key: str) -> IO[bytes]:
        return (self.path / key).open("rb", buffering=2**20)

    @contextmanager
    def create(self, key: str, *, replace: bool = True, durable: bool = True) -> Iterator[IO[bytes]]:
        target = self.path / key
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("wb") as stream:
                yield stream
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            with suppress(FileExistsError):
                (os.replace if replace else os.link)(draft, target)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise ResourceError(f"no space is left for {target}; free some, then run the command again") from error
            raise
        finally:
            draft.unlink(missing_ok=True)

    def entries(self, prefix: str, *, drafts: bool = False) -> list[Entry]:
        found = []
        for folder, _, names in os.walk(self.path / prefix):
            inside = Path(folder).relative_to(self.path).as_posix()
            for name in names:
                if drafts or not name.startswith("."):
                    with suppress(FileNotFoundError):  # a writer has just moved it
                        status = Path(folder, name).stat()
                        found.append(Entry(f"{inside}/{name}".removeprefix("./"), status.st_size, status.st_mtime))
        return sorted(found)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.path / key).unlink(missing_ok=True)
            with suppress(OSError):  # up to the first folder that is not empty
                for folder in Path(key).parents[:-1]:
                    (self.path / folder).rmdir()

    def copy(self, source: str, target: str) -> None:
        (self.path / target).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(self.path / source, self.path / target)
            os.utime(self.path / target)  # or gc might take it for an old leftover before it is committed
        except FileExistsError:
            pass
        except OSError:  # the file system has no hard links
            with self.open(source) as original, self.create(target) as copy:
                shutil.copyfileobj(original, copy)


class Bucket(Objects):
    """An S3 prefix. Endpoint and credentials come from the usual `AWS_*` variables."""

    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        self.bucket, _, prefix = self.root.removeprefix("s3://").partition("/")
        self.prefix = f"{prefix}/" if prefix else ""

    def table_uri(self, key: str) -> str:
        return self.uri(key).replace("#", "%23").replace("?", "%3F")

    @cached_property
    def client(self) -> Any:
        import boto3

        return boto3.client("s3")

    def at_best(self) -> AbstractContextManager[None]:
        return suppress(OSError, ResourceError, self.client.exceptions.ClientError)

    def may_write(self) -> bool:
        """S3 tells only by refusing."""
        try:
            self.client.put_object(Bucket=self.bucket, Key=f"{self.prefix}.writable", Body=b"")
        except self.client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] != "AccessDenied":
                raise
            return False
        return True

    def open(self, key: str) -> IO[bytes]:
        try:
            return io.BufferedReader(self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)["Body"])
        except self.client.exceptions.NoSuchKey:
            raise FileNotFoundError(self.uri(key)) from None

    @contextmanager
    def create(self, key: str, *, replace: bool = True, durable: bool = True) -> Iterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(2**24) as stream:
            yield stream
            stream.seek(0)
            if replace:
                self.client.upload_fileobj(stream, self.bucket, self.prefix + key)
                return
            try:
                self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=stream.read(), IfNoneMatch="*")
            except self.client.exceptions.ClientError as error:
                if error.response["Error"]["Code"] != "PreconditionFailed":
                    raise

    def entries(self, prefix: str, *, drafts: bool = False) -> list[Entry]:
        folder = f"{self.prefix}{prefix}/" if prefix else self.prefix
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=folder)
        return sorted(
            Entry(item["Key"].removeprefix(self.prefix), item["Size"], item["LastModified"].timestamp())
            for page in pages
            for item in page.get("Contents", ())
            if not _FOLDER_MARKER.search(item["Key"]) and (drafts or not item["Key"].rpartition("/")[2].startswith("."))
        )

    def delete(self, keys: Iterable[str]) -> None:
        names = [{"Key": self.prefix + key} for key in keys]
        for start in range(0, len(names), DELETE_BATCH):
            answer = self.client.delete_objects(
                Bucket=self.bucket, Delete={"Objects": names[start : start + DELETE_BATCH]}
            )
            for refusal in answer.get("Errors", ()):
                raise ResourceError(f"s3://{self.bucket}/{refusal['Key']} was not deleted: {refusal['Message']}")

    def copy(self, source: str, target: str) -> None:
        self.client.copy({"Bucket": self.bucket, "Key": self.prefix + source}, self.bucket, self.prefix + target)


def objects_at(location: str) -> Objects:
    return Bucket(location) if location.startswith("s3://") else Folder(location)
