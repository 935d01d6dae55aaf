"""Canonical fact files: JSON Lines, named after their table."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from sediment_assets.contracts.agent_facts import CallContinuation
from sediment_assets.contracts.facts import LOGGED
from sediment_assets.sources.json_text import NotJson, elements, members, parse
from sediment_assets.sources.objects import unparsed
from sediment_assets.sources.records import Line, Reading, Record, Source, Unreadable

CALL_TABLES = ("inference_calls", "call_continuations")
_MESSAGES = ("input_messages", "output_messages")
_UNPARSED = [*((name, list[msgspec.Raw]) for name in _MESSAGES), ("raw", msgspec.Raw)]
_PARSED = [(name, Any, msgspec.UNSET) for name in CallContinuation.model_fields if name not in (*_MESSAGES, "raw")]
_CALL: msgspec.json.Decoder[Any] = msgspec.json.Decoder(msgspec.defstruct("Call", [*_UNPARSED, *_PARSED]))
_TABLE_NAME = re.compile(f"(?:{'|'.join(LOGGED)})(?![a-z])")


def table_of(name: str) -> str | None:
    """The table that a file or its folder is named after, as in `pushes.jsonl`, `Pushes-2.jsonl.gz` or `pushes/0`."""
    path = PurePosixPath(re.sub("[- ]", "_", name.lower()))
    found = _TABLE_NAME.match(path.name) or _TABLE_NAME.fullmatch(path.parent.name)
    return found[0] if found else None


def _call_fields(text: bytes) -> dict[str, Any] | None:
    """A call's fields, with its messages and its raw payload left as text."""
    try:
        call = _CALL.decode(text)
    except ValueError:  # a value that only the standard library reads, or a field that is missing or of another type
        texts = members(text)
        return texts and {
            name: member if name == "raw" else elements(member) if name in _MESSAGES else parse(member)
            for name, member in texts.items()
        }
    fields = {name: value for name, value in msgspec.structs.asdict(call).items() if value is not msgspec.UNSET}
    return fields | {name: list(map(bytes, fields[name])) for name in _MESSAGES} | {"raw": bytes(call.raw)}


def _record(table: str, line: Line, settled: bool) -> Reading:
    try:
        fields = _call_fields(line.text) if table in CALL_TABLES else parse(line.text)
    except (NotJson, RecursionError) as error:
        return unparsed(error, line, table, settled)
    if not isinstance(fields, dict):
        return Unreadable("invalid_record", "not a JSON object", line)
    if "org_id" not in fields:
        return Unreadable("invalid_record", "org_id: Field required", line)
    return Record(table, fields, line)


def read(table: str, source: Source) -> Iterator[Reading]:
    for line in source.lines:
        reading = _record(table, line, source.settled) if isinstance(line, Line) else line
        yield reading._replace(table=table) if isinstance(reading, Unreadable) else reading
