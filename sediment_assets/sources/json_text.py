"""Take JSON text apart without losing anything.

msgspec is fast and exact, but refuses NaN, infinities and lone surrogates. The standard library reads those.
"""

import json
from typing import Any

import msgspec

from sediment_assets.contracts.errors import InputError

_VALUE = msgspec.json.Decoder()
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])


class NotJson(InputError):
    pass


def parse(text: bytes) -> Any:
    try:
        return _VALUE.decode(text)
    except ValueError:
        pass
    try:
        return json.loads(text.decode())
    except UnicodeDecodeError:
        raise NotJson("not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise NotJson(f"not JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}") from None
    except ValueError:
        raise NotJson("an integer has more than 4300 digits") from None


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
