"""Rows of `rejects`. A reject is a whole record, with the parts that no reader would keep, so it loses more."""

import ipaddress
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import Reject
from sediment_assets.facts.records import Line, Unreadable
from sediment_assets.facts.redaction import Redaction
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import LETTER, MARKER, Span, find, replace
from sediment_assets.shapes.codec import Row, row_maker
from sediment_assets.shapes.json_text import parse
from sediment_assets.shapes.text import fingerprint, unescape

_CREDENTIALS = [
    re.compile(r"""https?://([^\s/"]{1,2048})@""", re.IGNORECASE),
    re.compile(r"""://[^\s/":]{0,256}+:([^\s/"]{1,2048})@"""),
    re.compile(r"""://[^\s/":]{0,256}+:(?!\d+(?:/|\s*\Z))([^\s/"@]{1,2048}+)\s*\Z"""),  # cut short before its host
    re.compile(r"""(?:api_key_hash|hashed_api_key)["']: ?["']([^"',:}\]\s][^"']*+)"""),
]
_EMAIL = re.compile(
    rf"(?<![\w{LETTER}.+%-])(?!git@)[\w{LETTER}.+%-]++(?:@(?:[\w{LETTER}-]++\.)++[A-Za-z]{{2,}}|@[\w.-]*+\Z)"
)
_ADDRESSES = [
    re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"),
    re.compile(r"(?<![\w.])[\da-fA-F]{4}(?::[\da-fA-F]{0,4}){2,7}(?!\.?\w)"),
]


def _credentials(text: str) -> list[Span]:
    return [*secrets(text), *(found.span(1) for rule in _CREDENTIALS for found in rule.finditer(text))]


def _emails(text: str) -> Iterator[Span]:
    return (found.span() for found in (_EMAIL.finditer(text) if "@" in text else ()))


def _addresses(text: str) -> Iterator[Span]:
    for found in (found for rule in _ADDRESSES for found in rule.finditer(text)):
        with suppress(ValueError):
            ipaddress.ip_address(found[0])
            yield found.span()


def _redacted(text: str) -> str:
    for rule, mark in ((_credentials, MARKER), (_emails, "[REDACTED_EMAIL]"), (_addresses, "[REDACTED_ADDRESS]")):
        text = replace(text, ((span, mark) for span in find(text, rule)))
    return text


def _as_a_fact(record: bytes) -> str:
    """Redacted as its fact would be, as far as it can be read."""
    redaction = Redaction(basic=b'"org_id"' in record)
    with suppress(InputError, RecursionError):
        value, echoes = redaction.json(parse(record))
        return json.dumps(redaction._replace(echoes=echoes).json(value)[0] if echoes else value)
    return redaction.text(record.decode(errors="backslashreplace").rstrip("\r\n"))


def reject_row(file: str, bad: Unreadable) -> Row:
    record = _redacted(_as_a_fact(bad.line.text))
    place = {"file": file, "line": bad.line.number, "table": bad.table, "reason": bad.reason, "record": record}
    return row_maker(Reject)(place | {"reject_id": fingerprint(place), "detail": _redacted(bad.detail)})


def redacted_again(stored: Row) -> Row:
    """A stored reject, by today's rules."""
    line = Line(stored["line"], unescape(stored["record"]).encode(errors="backslashreplace"))
    bad = Unreadable(stored["reason"], unescape(stored["detail"]), line, stored["table"])
    return reject_row(unescape(stored["file"]), bad)
