"""Search text as a person reads it, and change it as it is written.

The text may be JSON, nested to any depth or cut short. It is not parsed: rules see it without escapes and terminal
colour, and no span holds a quote or cuts an escape, so JSON stays JSON.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat

MARKER = "[REDACTED_CREDENTIAL]"
LETTER, SIGN = "\x7f", "\x01"
"""What rules see in the place of a character beyond ASCII."""

Span = tuple[int, int]
Change = tuple[Span, str]
Rule = Callable[[str], Iterable[Span]]

_CODE = r"(?:\[[\d;:?]{0,40}[A-Za-z]|\(B)"
# An escape or a colour. To start with one class of characters makes the search several times faster.
_WRITTEN = re.compile(
    rf"""([\\\x1b^\[](?:
        (?<=\\) \\*+ (?: (?:u001[bB]|x1[bB]|0?33|e(?=\[\d)) {_CODE} | u[0-9a-fA-F]{{4}} | [nrtbf"'/] )?
        | (?<=\x1b) {_CODE} | (?<=\^) \[ {_CODE} | (?<=\[) \d\d? (?:;\d{{1,3}}){{0,9}} m (?!\])
    ))""",
    re.VERBOSE,
)
_MAY_BE_COLOURED = re.compile(r"\[[\d;]*[mK]")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", "": "\\"}


def _ascii(character: str) -> str:
    return character if character.isascii() else LETTER if character.isalnum() else " " if character.isspace() else SIGN


@lru_cache(4096)
def _read(written: str, colour: str) -> str:
    if "[" in written or "(" in written:
        return colour
    name = written.lstrip("\\")
    return _ascii(chr(int(name[1:], 16))) if name.startswith("u") else _ESCAPES.get(name, name)


@lru_cache(2)  # one text is searched for secrets, and then for names
def _as_read(text: str, colour: str) -> str:
    pieces = _WRITTEN.split(text if text.isascii() else _NOT_ASCII.sub(lambda found: _ascii(found[0]), text))
    pieces[1::2] = map(_read, pieces[1::2], repeat(colour))
    return "".join(pieces)


def _locator(text: str, colour: str) -> Callable[[int], Span]:
    """Where each character of the text as read is written."""
    places, pieces, shift = [-1], [(-1, 0, 1)], 0
    for found in _WRITTEN.finditer(text):
        size = len(_read(found[0], colour))
        places.append(found.start() - shift)
        pieces.append((*found.span(), size))
        shift += len(found[0]) - size

    def locate(place: int) -> Span:
        start, end, size = pieces[index := bisect_right(places, place) - 1]
        after = place - places[index] - size
        return (start, end) if after < 0 else (end + after, end + after + 1)

    return locate


def find(text: str, rule: Rule) -> Iterator[Span]:
    """Colour may part two words, or lie within one where `grep` has matched. So coloured text is read both ways."""
    parted = _as_read(text, " ")
    joined = _as_read(text, "") if "[" in text and _MAY_BE_COLOURED.search(text) else parted
    for read, colour in {joined: "", parted: " "}.items():
        if spans := list(rule(read)):
            locate = _locator(text, colour)
            yield from ((locate(start)[0], locate(end - 1)[1]) for start, end in spans)


def replace(text: str, changes: Iterable[Change]) -> str:
    """Spans that overlap are replaced as one."""
    pieces, done = [], 0
    for (start, end), replacement in sorted(changes):
        pieces += [text[done:start], replacement] if start >= done else []
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def without(text: str, rule: Rule) -> str:
    return replace(text, ((span, MARKER) for span in find(text, rule)))
