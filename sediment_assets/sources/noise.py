"""Tell apart, in one text, what a person said, what a client told the model, and the client's noise.

A client's text is known by its place: a whole block that opens or closes the text. A tag elsewhere is only mentioned.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

NOTE = "client-note"
"""The tag around what any client told the model."""
MOST_APPENDED = 16
_COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([AB])")


class Form(NamedTuple):
    """Something that a client writes. `shown` and `words` are templates, of what a row keeps and what a person said."""

    pattern: re.Pattern[str]
    shown: str
    words: str


class Piece(NamedTuple):
    shown: str
    words: str


WHOLE, NOTED = r"\g<0>", rf"<{NOTE}>\g<body></{NOTE}>\g<gap>"


def form(pattern: str, shown: str = "", words: str = "") -> Form:
    return Form(re.compile(pattern, re.DOTALL), shown, words)


def block(tags: str, shown: str = "", *, holding: str = "") -> Form:
    """An element that ends its line, or that another follows. `holding` must match at the start of its `body`."""
    element = rf"<(?P<tag>{tags})>(?={holding})(?P<body>(?:(?!\n<(?P=tag)>).)*?)</(?P=tag)>"
    return form(rf"{element}(?P<gap>[ \t\r]*(?:\n\s*|(?=<)|\Z))", shown)


def _piece(text: str, place: int, forms: Sequence[Form]) -> tuple[Piece, int] | None:
    for form in forms:
        if found := form.pattern.match(text, place):
            return Piece(found.expand(form.shown), found.expand(form.words)), found.end()
    return None


def _run(text: str, place: int, forms: Sequence[Form]) -> tuple[list[Piece], int]:
    """The client's pieces from this place on, and where they end."""
    found = []
    while piece := _piece(text, place, forms):
        found.append(piece[0])
        place = piece[1]
    return found, place


def _split(text: str, forms: Sequence[Form], appended: re.Pattern[str]) -> Iterator[Piece]:
    opening, start = _run(text, len(text) - len(text.lstrip()), forms)
    yield from opening
    rest, closing = text[start:] if opening else text, list[Piece]()
    places = [line.end() for line in appended.finditer(rest)]
    for place in places[-MOST_APPENDED:]:
        run, end = _run(rest, place, forms)
        if end == len(rest):
            rest, closing = rest[:place], run
            break
    yield Piece(rest, rest)
    yield from closing


def told_apart(text: str, forms: Sequence[Form], appended: re.Pattern[str]) -> Piece:
    """The text without its noise, and the words in it that are no client's. `appended` ends before a closing block."""
    pieces = list(_split(text, forms, appended))
    shown = "".join(piece.shown for piece in pieces)
    words = "\n".join(filter(None, (piece.words.strip() for piece in pieces)))
    return Piece(text if shown.strip() == text.strip() else shown.rstrip(), words)


def without_colour(text: str) -> str:
    """Without the codes that a terminal obeys and does not show."""
    return _COLOUR.sub("", text) if "\x1b" in text else text
