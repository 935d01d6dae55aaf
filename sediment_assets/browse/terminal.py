"""A row in a terminal. Users' text stands behind a margin, so that it cannot pass for a heading or a mark."""

from collections.abc import Callable, Iterator

from rich.text import Text

from sediment_assets.browse.messages import Message, Piece
from sediment_assets.browse.reading import Reading

_USES = {"trained": ("┃", "green"), "to avoid": ("✗", "red")}
_SIGNS = {"+": "green", "-": "red"}
Printable = Callable[[str], str]


def _piece(piece: Piece, printable: Printable) -> Iterator[Text]:
    if piece.kind not in ("text", "result") and (title := piece.title or piece.kind) != "diff":
        yield Text(f"[{printable(title)}]", "cyan")
    for line in piece.text.replace("\r\n", "\n").expandtabs(4).split("\n"):
        style = _SIGNS.get(line[:1], "") if piece.kind == "diff" else "" if piece.kind in ("text", "command") else "dim"
        yield Text(printable(line), style)


def _message(message: Message, printable: Printable) -> Iterator[Text]:
    margin, colour = _USES.get(message.use or "", ("│", "dim"))
    if message.role:
        mark = ": ".join(filter(None, (message.use, message.reason)))
        yield Text.assemble((printable(message.role), "bold"), (f" ({printable(mark)})" if mark else "", colour))
    for piece in message.pieces:
        yield from (Text.assemble((f"{margin} ", colour), line) for line in _piece(piece, printable))
    yield Text()


def lines_of(title: str, reading: Reading, printable: Printable) -> Iterator[Text]:
    yield Text(f"══ {title}", "bold")
    for name, value in reading.fields.items():
        first, *more = value.split("\n")
        yield Text.assemble((f"{printable(name)}: ", "dim"), printable(first))
        yield from (Text(f"  {printable(line)}") for line in more)
    yield Text()
    for section in reading.sections:
        yield Text(f"── {section.title}", "bold")
        for message in section.messages:
            yield from _message(message, printable)
