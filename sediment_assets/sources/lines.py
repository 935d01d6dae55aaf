"""Split a file into records: a line each, or the elements of one JSON array."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

from sediment_assets.sources.json_text import NotJson, elements
from sediment_assets.sources.records import MAX_RECORD_BYTES, Line, Unreadable

KEPT_OF_OVERSIZED = 2**16


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines as UTF-8. One that is over the limit comes in several pieces."""
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)  # type: ignore[type-var]
    encoding, size = json.detect_encoding(buffered.peek(4)), MAX_RECORD_BYTES + 1
    if encoding.startswith("utf-8"):
        return iter(lambda: buffered.readline(size), b"")
    text = io.TextIOWrapper(buffered, encoding, newline="\n")
    return iter(lambda: text.readline(size).encode(), b"")


def _lines(stream: IO[bytes]) -> Iterator[Line | Unreadable]:
    pieces = _pieces(stream)
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_RECORD_BYTES:
            detail = f"longer than {MAX_RECORD_BYTES >> 20} MiB; only its start is kept"
            yield Unreadable("too_large", detail, Line(number, line[:KEPT_OF_OVERSIZED]))
            while line and not line.endswith(b"\n"):
                line = next(pieces, b"")
        elif (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
            yield Line(number, line)


def split_records(stream: IO[bytes]) -> Iterator[Line | Unreadable]:
    lines = _lines(stream)
    held: list[Line] = []  # the start of what may be an array, which has the limit of one record
    size = 0
    for line in lines:
        if isinstance(line, Unreadable) or size > MAX_RECORD_BYTES or not (held or line.text.lstrip()[:1] == b"["):
            yield from chain(held, [line], lines)
            return
        held.append(line)
        size += len(line.text)
    with suppress(NotJson, RecursionError):
        held = [Line(*numbered) for numbered in enumerate(elements(b"".join(line.text for line in held)) or (), 1)]
    yield from held
