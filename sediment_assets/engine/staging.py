"""Results of work, kept by what the work read. Any of it may be deleted or damaged, and is then done again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from threading import Lock, RLock
from typing import Literal, NamedTuple

import polars as pl
import polars.selectors as cs
from cachetools import LRUCache
from pydantic import BaseModel, ValidationError

from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.code import code_of
from sediment_assets.frames import Derived, as_parquet
from sediment_assets.shapes.text import content_hash, fingerprint
from sediment_resources.objects import Objects

KEPT_BYTES = 2**27
"""The frames that were read last stay in memory, up to this."""
RECALLED_RECORDS = 3
"""The pieces of so many of a work's newest results are found at once, and older ones each by its key."""
Part = Literal["rows", "skips"]


class Piece(NamedTuple):
    """One block's result. `rows` and `skips` are content hashes: an unchanged one spares all work downstream."""

    key: str
    rows: str
    skips: str
    height: int


class Staged(BaseModel):
    """The record of a whole result, with a name for its code and for each value that it read."""

    inputs: dict[str, str]
    pieces: dict[str, Piece]

    @cached_property
    def rows(self) -> str:
        return fingerprint([piece.rows for piece in self.pieces.values()])

    @cached_property
    def skips(self) -> str:
        return fingerprint([piece.skips for piece in self.pieces.values()])

    @property
    def height(self) -> int:
        return sum(piece.height for piece in self.pieces.values())


def staging_folder() -> str:
    """Named after the engine's own code, which reads the facts and the mirrors for every step."""
    return f"staging/{code_of('sediment_assets.engine.build')}"


def frame_key(digest: str) -> str:
    return f"{staging_folder()}/frames/{digest}.parquet"


def staged_record(objects: Objects, key: str) -> Staged | None:
    try:
        return Staged.model_validate_json(objects.get(key))
    except (FileNotFoundError, ValidationError):
        return None


class Staging:
    """Frames by their content hash."""

    def __init__(self, objects: Objects) -> None:
        self.objects, self._lock = objects, Lock()
        self.records: set[str] = set()
        """The keys of those that have been used."""
        self._kept = LRUCache[str, pl.DataFrame](
            KEPT_BYTES, lambda frame: min(frame.estimated_size() + 1000, KEPT_BYTES / 2)
        )
        self._saved_empty: set[str] = set()
        self._reading = defaultdict[str, Lock](Lock)

    def save(self, frame: pl.DataFrame) -> str:
        digest = content_hash(content := as_parquet(frame)).hex()
        if digest not in self._saved_empty:
            self.objects.put(frame_key(digest), content, durable=False)
        if frame.is_empty():
            self._saved_empty.add(digest)
        return digest

    def read(self, digest: str) -> pl.DataFrame | None:
        with suppress(FileNotFoundError):
            if content_hash(content := self.objects.get(frame_key(digest))).hex() == digest:
                return pl.read_parquet(content)
        self._saved_empty.discard(digest)
        return None

    def forget(self) -> None:
        with self._lock:
            self._kept.clear()

    def kept(self, key: str, read: Callable[[], pl.DataFrame], *, always: bool = False) -> pl.DataFrame:
        """A large frame is kept only with `always`. That is for the facts of one block, which most steps read.

        A second thread waits for those, and holds no copy of its own.
        """
        with self._reading[key] if always else nullcontext():
            with self._lock:
                if key in self._kept:
                    return self._kept[key].clone()
            if (frame := read()).estimated_size() < KEPT_BYTES / 2 or always:
                with self._lock:
                    self._kept[key] = frame
        return frame.clone()


class Work:
    """Something that is computed block by block. A block whose readings were met before is not computed again."""

    def __init__(
        self,
        staging: Staging,
        name: str,
        readings: Callable[[str], dict[str, str]],
        compute: Callable[[str], Derived],
        blocks: Callable[[], Sequence[str]] = lambda: [WHOLE],
    ) -> None:
        """`readings` names all that a block's result depends on, or for WHOLE, all that any block's does."""
        self.staging, self.name, self.readings, self.compute, self.blocks = staging, name, readings, compute, blocks
        self.folder = f"{staging_folder()}/steps/{name}"
        self._pieces: dict[str, Piece] = {}
        self._keys: dict[str, str] = {}
        self._result: Staged | None = None
        self._earlier: dict[str, Piece] | None = None
        self._locks = defaultdict[str, RLock](RLock)

    def _key(self, block: str) -> str:
        if block not in self._keys:
            self._keys[block] = fingerprint(self.name, self.readings(block))
        return self._keys[block]

    @property
    def record_key(self) -> str:
        return f"{self.folder}/{self._key(WHOLE)}.json"

    def _piece_key(self, block: str) -> str:
        return f"{staging_folder()}/pieces/{self._key(block)}.json"

    def _recalled(self) -> dict[str, Piece]:
        if self._earlier is None:
            objects = self.staging.objects
            newest = sorted(objects.entries(self.folder), key=lambda entry: entry.modified)[-RECALLED_RECORDS:]
            records = filter(None, (staged_record(objects, entry.key) for entry in newest))
            self._earlier = {piece.key: piece for record in records for piece in record.pieces.values()}
        return self._earlier

    def is_staged(self, block: str) -> bool:
        if block not in self._pieces and block != WHOLE:
            found = self._recalled().get(self._key(block)) or self.staging.objects.cached_json(self._piece_key(block))
            if found:
                self._pieces[block] = Piece(*found)
        return block in self._pieces

    def _make(self, block: str) -> Piece:
        rows, skips = self.compute(block)
        piece = Piece(self._key(block), self.staging.save(rows), self.staging.save(skips), rows.height)
        self._pieces[block] = piece
        if block != WHOLE:
            self.staging.objects.put_json(self._piece_key(block), piece, durable=False)
        return piece

    def _piece(self, block: str) -> Piece:
        with self._locks[block]:
            return self._pieces[block] if self.is_staged(block) else self._make(block)

    def piece(self, block: str) -> Piece:
        """That of one block, for which no other is computed."""
        return self.result().pieces[WHOLE] if block == WHOLE else self._piece(block)

    def result(self) -> Staged:
        with self._locks[WHOLE]:
            if self._result is None:
                if (staged := staged_record(self.staging.objects, self.record_key)) is None:
                    pieces = {block: self._piece(block) for block in self.blocks()}
                    staged = Staged(inputs=self.readings(WHOLE), pieces=pieces)
                    self.staging.objects.put_json(self.record_key, staged.model_dump(), durable=False)
                self.staging.records.add(self.record_key)
                self._pieces |= staged.pieces
                self._result, self._earlier = staged, None
            return self._result

    def frame(self, block: str = WHOLE, part: Part = "rows") -> pl.DataFrame:
        def read() -> pl.DataFrame:
            frame = self.staging.read(digest)
            while frame is None:
                frame = self.staging.read(getattr(self._make(block), part))
            return frame

        return self.staging.kept(digest := getattr(self.piece(block), part), read)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(self.frame, self.result().pieces)

    def joined(self, part: Part = "rows", columns: Sequence[str] | None = None) -> pl.DataFrame:
        """The frames of all its blocks. One without rows may lack columns, so it counts only where all are empty."""
        wanted = pl.all() if columns is None else cs.by_name(*columns, require_all=False)
        frames = [self.frame(block, part).select(wanted) for block in self.result().pieces]
        return pl.concat([frame for frame in frames if frame.height] or frames[:1], how="diagonal_relaxed")
