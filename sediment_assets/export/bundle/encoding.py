"""Spell a bundle's lines, and account for the bytes of its files."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from sediment_assets.export.bundle.shapes import BundleFileMetadata, BundleManifest
from sediment_assets.facts.shared_text import SPLIT_BYTES, SPLIT_DEPTH
from sediment_assets.shapes.codec import CANONICAL, Style
from sediment_assets.shapes.json_text import elements, members, parse
from sediment_assets.shapes.text import canonical

REMEMBERED_BYTES = 2**25


class _Spellings(dict[bytes, str]):
    size = 0

    def __missing__(self, text: bytes) -> str:
        if self.size > REMEMBERED_BYTES:
            self.clear()
            self.size = 0
        self.size += len(text)
        return self.setdefault(text, canonical(parse(text)))


@dataclass(frozen=True)
class CanonicalOnce(Style):
    """Canonical JSON. A call's `raw` may repeat its whole history, so a large value is spelled piece by piece."""

    sorted: bool = CANONICAL.sorted
    utc: str = CANONICAL.utc
    _spellings: _Spellings = field(default_factory=_Spellings, compare=False)

    def respell(self, stored: str) -> str:
        return self._spell(stored.encode(), SPLIT_DEPTH)

    def _spell(self, text: bytes, depth: int) -> str:
        if len(text) > SPLIT_BYTES and depth:
            if text.startswith(b"{") and (named := members(text)):
                spelled = (f"{json.dumps(name)}:{self._spell(named[name], depth - 1)}" for name in sorted(named))
                return f"{{{','.join(spelled)}}}"
            if text.startswith(b"[") and (listed := elements(text)):
                return f"[{','.join(map(self._spellings.__getitem__, listed))}]"
        return self._spellings[text]


def data_line(record: str) -> bytes:
    return msgspec.json.encode({"record_json": record}) + b"\n"


def manifest_document(manifest: BundleManifest) -> dict[str, Any]:
    return dict(json.loads(json.dumps(manifest.model_dump(), default=lambda moment: moment.isoformat())))


class Checksum:
    """Follows the lines of a table's file."""

    def __init__(self, table: str) -> None:
        self.path, self.rows, self._size, self._digest = f"{table}.jsonl", 0, 0, hashlib.sha256()

    def add(self, *lines: bytes) -> bytes:
        self._digest.update(joined := b"".join(lines))
        self.rows, self._size = self.rows + len(lines), self._size + len(joined)
        return joined

    @property
    def metadata(self) -> BundleFileMetadata:
        return BundleFileMetadata(path=self.path, rows=self.rows, bytes=self._size, sha256=self._digest.hexdigest())
