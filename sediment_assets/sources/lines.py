"""Split a file into records: a line each, indented objects back to back, or the elements of JSON arrays."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from sediment_assets.facts.records import MAX_RECORD_BYTES, Line, Unreadable

KEPT_OF_OVERSIZED = 2**16
_SPANS_LINES = re.compile(rb"\s*(?:\{\s*$|\[\s*(?:[{\]]|$))")
_TO_BRACKET = re.compile(rb"""(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+")*+([][{}])""")
_SEPARATORS = b", \t\r\n"


def too_large(number: int, start: bytes) -> Unreadable:
    detail = f"longer than {MAX_RECORD_BYTES >> 20} MiB; only its start is kept"
    return Unreadable("too_large", detail, Line(number, start[:KEPT_OF_OVERSIZED]))


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines as UTF-8, in pieces if over the limit. Bad bytes pass, so that they cost their own line alone."""
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream, 2**18)
    if (encoding := json.detect_encoding(buffered.peek(4))).startswith("utf-8"):
        yield from iter(partial(buffered.readline, MAX_RECORD_BYTES + 1), b"")
        return
    with io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="\n") as text:
        while line := text.readline(MAX_RECORD_BYTES + 1):
            yield line.encode(errors="surrogateescape")


def _lines(stream: IO[bytes]) -> Iterator[Line | Unreadable]:
    pieces = _pieces(stream)
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_RECORD_BYTES:
            yield too_large(number, line)
            while line and not line.endswith(b"\n"):
                line = next(pieces, b"")
        elif (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():  # joined files have a BOM each
            yield Line(number, line)


class _Scanner:
    """Counts brackets, so that an array of any length streams, and a damaged record costs no other."""

    def __init__(self) -> None:
        self.in_array, self.depth = False, 0
        self._held, self._number, self._position = bytearray(), 0, 0

    def _hold(self, text: bytes, number: int) -> None:
        if not self._held:
            text, self._number = text.lstrip(_SEPARATORS), number
        if len(self._held) <= MAX_RECORD_BYTES:
            self._held += text

    def release(self) -> Iterator[Line | Unreadable]:
        text, self.depth = bytes(self._held), 0
        if text:
            self._held.clear()
            self._position += self.in_array
            number = self._position if self.in_array else self._number
            yield too_large(number, text) if len(text) > MAX_RECORD_BYTES else Line(number, text)

    def is_cut_by(self, line: Line) -> bool:
        """Whether a record starts in the middle of another, as when a writer died and was started again."""
        return line.text.startswith(b"{") and not self.in_array and not re.match(rb'\{\s*\n"', self._held)

    def feed(self, line: Line) -> Iterator[Line | Unreadable]:
        text, start, end = line.text, 0, 0
        while found := _TO_BRACKET.match(text, end):
            end, bracket = found.end(), found[1]
            if not self.depth:
                self._hold(text[start : end - 1].rstrip(_SEPARATORS), line.number)
                yield from self.release()
                start = end - 1
                if bracket == (b"]" if self.in_array else b"["):
                    self.in_array, start = not self.in_array, end
                    continue
            self.depth += 1 if bracket in b"[{" else -1
            if self.depth <= 0:
                self._hold(text[start:end], line.number)
                yield from self.release()
                start = end
        self._hold(text[start:], line.number)
        if not self.depth:
            yield from self.release()


def split_records(stream: IO[bytes]) -> Iterator[Line | Unreadable]:
    scanner = _Scanner()
    for line in _lines(stream):
        if scanner.depth and isinstance(line, Line) and scanner.is_cut_by(line):
            yield from scanner.release()
        if isinstance(line, Line) and (scanner.depth or scanner.in_array or _SPANS_LINES.match(line.text)):
            yield from scanner.feed(line)
        else:
            yield line
    yield from scanner.release()
