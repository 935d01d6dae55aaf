"""Find a given text however JSON spells it, at any depth, and put the mark in its place."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

from sediment_assets.redaction.spans import MARKER, Change, Span, replace

LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
"""A string or a number in JSON."""
_UNIT = r"u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"
_ESCAPE = re.compile(rf"\\(?:({_UNIT})|r(?=\\++n))")
_CHARACTER = re.compile(rf"""\\++(?:{_UNIT}|r\\++n|[nrtbf"'/])?|\r\n|.""", re.DOTALL)
_AS_LETTERS = bytes.maketrans(b"\n\r\t\b\f", b"nrtbf")


def _unescaped(escape: re.Match[str]) -> str:
    return bytes.fromhex(re.sub(r"[\\u]", "", escape[1] or "")).decode("utf-16-be", "surrogatepass")


def folded(text: str) -> bytes:
    """The same for a text and for all its spellings: no backslash is left, and a line ends in `n`, also after a CR."""
    plain = _ESCAPE.sub(_unescaped, text).replace("\r\n", "\n")
    return plain.encode(errors="surrogatepass").translate(_AS_LETTERS, b"\\")


@lru_cache(4096)
def _width(character: str) -> int:
    return len(folded(character))


def spans_of(text: str, sought: Iterable[bytes]) -> Iterator[Span]:
    """Where these folded texts are written. No span cuts an escape."""
    characters, plain = _CHARACTER.findall(text), folded(text)
    starts, ends = [0, *accumulate(map(len, characters))], [*accumulate(map(_width, characters))]
    for each in sought:
        for found in re.finditer(re.escape(each), plain):
            yield starts[bisect_right(ends, found.start())], starts[bisect_left(ends, found.end()) + 1]


def within_literals(document: str, spans: Iterable[Span]) -> str:
    """Mark the parts of JSON's strings that the spans cover. A number that they touch becomes the mark."""
    literals = [found.span() for found in LITERAL.finditer(document)]
    changes: list[Change] = []
    for start, end in spans:
        first, last = bisect_right(literals, start, key=lambda span: span[1]), bisect_left(literals, (end,))
        for opens, closes in literals[first:last]:
            if document[opens] != '"':
                changes.append(((opens, closes), f'"{MARKER}"'))
            elif max(start, opens + 1) < min(end, closes - 1):
                changes.append(((max(start, opens + 1), min(end, closes - 1)), MARKER))
    return replace(document, changes)
