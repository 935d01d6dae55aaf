"""Convert between a shape's values, its rows in a table, and its JSON text."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from json.encoder import encode_basestring_ascii as quote
from typing import Any

import polars as pl

from sediment_assets.shapes.kinds import TIME, Kind, kind_of
from sediment_assets.shapes.shape import Shape, Stored
from sediment_assets.shapes.text import canonical, escape, unescape

Row = dict[str, Any]
Writer = Callable[[Any], str]
_NO_REASON = ', "finish_reason": null}'


def _same(value: Any) -> Any:
    return value


def _storer(kind: Kind) -> Callable[[Any], Any]:
    if Stored.JSON in kind.marks:
        return json.dumps
    if kind.item:
        item = _storer(kind.item)
        return _same if item is _same else lambda values: None if values is None else list(map(item, values))
    if kind.fields:
        changed = {name: store for name, field in kind.fields.items() if (store := _storer(field)) is not _same}
        return lambda row: row and row | {name: store(row[name]) for name, store in changed.items() if name in row}
    return (lambda text: text and escape(text)) if Stored.ESCAPED in kind.marks else _same


@cache
def row_maker(shape: type[Shape]) -> Callable[[Row], Row]:
    """A function from plain values, such as `model_dump` gives, to a table row. Messages must be hashes already."""
    return _storer(kind_of(shape))


@dataclass(frozen=True)
class Style:
    """A way to spell JSON. All are ASCII."""

    sorted: bool
    utc: str

    def time(self, moment: datetime) -> str:
        return quote(moment.replace(tzinfo=None).isoformat() + self.utc)

    def respell(self, stored: str) -> str:
        return canonical(json.loads(stored)) if self.sorted else stored


PLAIN = Style(sorted=False, utc="Z")
CANONICAL = Style(sorted=True, utc="+00:00")


def as_captured(message: str) -> str:
    """A stored message as a training row holds it: with a `finish_reason` only if it has one."""
    return f"{message[: -len(_NO_REASON)]}}}" if message.endswith(_NO_REASON) else message


def _writer(kind: Kind, style: Style, message: Callable[[bytes, bool], str]) -> Writer:
    comma, colon = (",", ":") if style.sorted else (", ", ": ")
    if Stored.JSON in kind.marks:
        return lambda value: message(value, True) if type(value) is bytes else style.respell(value)
    if Stored.MESSAGE in kind.marks:
        return lambda digest: message(digest, False)
    if kind.item:
        item = _writer(kind.item, style, message)
        return lambda values: f"[{comma.join(map(item, values))}]"
    if kind.fields:
        members = [
            (name, quote(name) + colon, _writer(field, style, message), Stored.OMITTED not in field.marks)
            for name, field in (sorted(kind.fields.items()) if style.sorted else kind.fields.items())
            if Stored.EXTRA not in field.marks
        ]

        def write_object(row: Row) -> str:
            texts = [
                key + ("null" if value is None else write(value))
                for name, key, write, always in members
                if (value := row[name]) is not None or always
            ]
            return f"{{{comma.join(texts)}}}"

        return write_object
    if Stored.ESCAPED in kind.marks:
        return lambda text: quote(unescape(text))
    leaves: dict[pl.DataType, Writer] = {pl.String(): quote, TIME: style.time, pl.Binary(): lambda v: quote(v.hex())}
    return leaves.get(kind.dtype, json.dumps)


def json_writer(shape: type[Shape], style: Style = PLAIN, messages: Mapping[bytes, str] | None = None) -> Writer:
    """A function from a table row to JSON text. Each distinct message is spelled once, however often it occurs."""
    texts = {} if messages is None else messages

    @cache
    def message(digest: bytes, captured: bool) -> str:
        return style.respell(as_captured(texts[digest]) if captured else texts[digest])

    return _writer(kind_of(shape), style, message)
