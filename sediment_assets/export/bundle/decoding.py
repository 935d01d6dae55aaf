"""Read a bundle's JSON strictly: what ingest would fill in, coerce or normalise is damage here."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
from pydantic import ValidationError

from sediment_assets.errors import InputError, describe
from sediment_assets.facts.messages import InferenceMessage
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.conform import Origin
from sediment_assets.shapes.json_text import members
from sediment_assets.shapes.shape import Shape, Stamp

_OPENING, _CLOSING = b'{"record_json":', b"}\n"
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def _object(pairs: list[tuple[str, Any]]) -> Row:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise InputError("an object has a key twice")
    return dict(sorted(found.items()))


def _refuse_token(token: str) -> None:
    raise InputError(f"{token} may occur only inside a record")


_RECORD = json.JSONDecoder(object_pairs_hook=_object)
_FINITE = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_refuse_token)


def strict_json(text: bytes | str, *, finite: bool = False) -> Any:
    """A value with its keys sorted, so that equal ones are stored as equal text."""
    try:
        return (_FINITE if finite else _RECORD).decode(text if isinstance(text, str) else text.decode())
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}") from None


def strict_members(text: bytes) -> dict[str, bytes]:
    """The text of each member of an object. One that is not canonical may hide a repeated key, so it is parsed."""
    if (named := members(text)) is None:
        raise InputError("a record must be an object")
    if b"{%b}" % b",".join(b"%b:%b" % (json.dumps(name).encode(), value) for name, value in named.items()) != text:
        strict_json(text)
    return named


def record_text(line: bytes) -> str:
    if line.startswith(_OPENING) and line.endswith(_CLOSING):  # as it is written, which msgspec reads faster
        with suppress(ValueError):
            return msgspec.json.decode(memoryview(line)[len(_OPENING) : -len(_CLOSING)], type=str)
    if not line.strip():
        raise InputError("the line is blank")
    match strict_json(line, finite=True):
        case {"record_json": str(text), **others} if not others:
            return text
    raise InputError("a line must be an object with the one string record_json")


@cache
def _stamps(shape: type[Shape]) -> dict[str, Stamp]:
    fields = shape.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Stamp)}


class Decoder:
    """Gives the plain values of records that are exactly as their shapes would write them, and of one origin."""

    def __init__(self, origin: Origin | None = None, message: Callable[[Row], Any] = dict) -> None:
        self.origin, self.message = origin, message

    def plain(self, shape: type[Shape], given: Any) -> Any:
        try:
            return self._exact(given, shape.model_validate(given), "")
        except ValidationError as error:
            raise InputError(describe(error)) from None

    def _exact(self, given: Any, valid: Any, path: str) -> Any:
        if given is valid:
            return valid
        if isinstance(valid, Policy) and valid.outdated:
            return given
        if isinstance(valid, Shape):
            return self._fields(given, valid, path)
        if isinstance(valid, dict):
            return {key: self._exact(given[key], value, f"{path}{key}.") for key, value in valid.items()}
        if isinstance(valid, list) and len(given) == len(valid):
            return [self._exact(item, valid[place], f"{path}{place}.") for place, item in enumerate(given)]
        if isinstance(valid, datetime):
            if not (isinstance(given, str) and _TIMESTAMP.fullmatch(given)):
                raise InputError(f"{path[:-1]}: must be a time such as 2026-01-31T09:00:00+00:00")
        elif given != valid or not (type(given) is type(valid) or (type(given), type(valid)) == (int, float)):
            raise InputError(f"{path[:-1]}: is not in its normal form")
        return valid

    def _fields(self, given: Row, valid: Shape, path: str) -> Any:
        shape, values = type(valid), vars(valid)
        if given.keys() != values.keys():  # Sediment 0.6.1's policy lacks our keys
            values = {name: values[name] for name in valid.model_dump()}
        for name in sorted(given.keys() ^ values.keys()):
            raise InputError(f"{path}{name}: {'is not a field' if name in given else 'is missing'}")
        row = {name: self._exact(given[name], value, f"{path}{name}.") for name, value in values.items()}
        if self.origin:
            if row.get("org_id", self.origin.org_id) != self.origin.org_id:
                raise InputError(f"{path}org_id: is not the manifest's")
            for name, stamp in _stamps(shape).items():
                if row[name] != self.origin.provenance(stamp):
                    raise InputError(f"{path}{name}: does not agree with the manifest")
        return self.message(row) if shape is InferenceMessage else row
