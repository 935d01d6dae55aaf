"""Take JSON text apart without losing anything.

msgspec is fast and exact, but refuses NaN, infinities and lone surrogates. The standard library reads those.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from sediment_assets.errors import InputError

_VALUE = msgspec.json.Decoder()
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_CUT = "not JSON: the record is cut short"


class NotJson(InputError):
    pass


def parse(text: bytes) -> Any:
    try:
        return _VALUE.decode(text)
    except ValueError as error:
        cut = "truncated" in str(error)  # which it also knows within a character, an escape or a word
    try:
        return json.loads(text.decode().rstrip("\r\n"))
    except UnicodeDecodeError as error:
        raise NotJson(_CUT if cut and error.end == len(text) else "not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        if cut or error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
            raise NotJson(_CUT) from None
        if error.msg == "Extra data" and error.doc[error.pos - 1] == "\r":
            raise NotJson("its lines end in a carriage return alone; save the file with LF or CRLF") from None
        inside = f" of the record's line {error.lineno}" if error.lineno > 1 else ""
        raise NotJson(f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}{inside}") from None
    except ValueError:
        raise NotJson("an integer has more than 4300 digits") from None


def values(text: bytes) -> Iterator[Any]:
    """The JSON values of a line: one, unless a newline was lost between two writes."""
    try:
        yield parse(text)
    except NotJson:
        with suppress(ValueError):
            rest = text.decode().strip()
            while rest:
                value, end = json.JSONDecoder().raw_decode(rest)
                rest = rest[end:].lstrip()
                yield value
            return
        raise


def members(text: bytes) -> dict[str, bytes] | None:
    """The text of each member of an object; None if it is another kind of value."""
    try:
        return {name: bytes(member) for name, member in _MEMBERS.decode(text).items()}
    except ValueError:
        value = parse(text)
    return {name: json.dumps(member).encode() for name, member in value.items()} if isinstance(value, dict) else None


def elements(text: bytes) -> list[bytes] | None:
    """The text of each element of an array; None if it is another kind of value."""
    try:
        return list(map(bytes, _ELEMENTS.decode(text)))
    except ValueError:
        value = parse(text)
    return [json.dumps(element).encode() for element in value] if isinstance(value, list) else None
