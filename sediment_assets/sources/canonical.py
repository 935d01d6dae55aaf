"""Canonical fact files: JSON Lines, named after their table. They may also hold the rows of Sediment's tables."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from sediment_assets.facts.agent import CallContinuation
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.records import Line, Reading, Record, Source, Unreadable
from sediment_assets.shapes.json_text import NotJson, elements, members, parse
from sediment_assets.sources import dumps
from sediment_assets.sources.json_objects import unparsed
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.resent import Resent
from sediment_assets.sources.table_rows import LOG, LOG_TABLE, REMEDY, TableRow, as_fact, is_table_row

CALL_TABLES = ("inference_calls", "call_continuations")
_MESSAGES = ("input_messages", "output_messages")
_UNPARSED: list[Any] = [*((name, list[msgspec.Raw]) for name in _MESSAGES), ("raw", msgspec.Raw, msgspec.Raw(b"{}"))]
_PARSED = [(name, Any, msgspec.UNSET) for name in CallContinuation.model_fields if name not in (*_MESSAGES, "raw")]
_CALL: msgspec.json.Decoder[Any] = msgspec.json.Decoder(msgspec.defstruct("Call", [*_UNPARSED, *_PARSED]))
_TABLE_NAME = re.compile(f"(?:public[._])?({'|'.join([*LOGGED, LOG_TABLE])})(?![a-z])")
_TIMES = {name for shape in LOGGED.values() for name in shape.model_fields if name.endswith("_at")}
_OFFSET_IN_HOURS = re.compile(r".*:\d\d(?:\.\d+)?[+-]\d\d")
_BROKEN_LOG = f"a part of the quarantine log cannot be read, so facts that Sediment hides may be visible; {REMEDY}"


def table_of(name: str) -> str | None:
    """The table that a file or its folder is named after, as in `pushes.jsonl`, `Pushes-2.jsonl.gz` or `pushes/0`."""
    path = PurePosixPath(re.sub("[- ]", "_", name.lower()))
    found = _TABLE_NAME.match(path.name) or _TABLE_NAME.fullmatch(path.parent.name)
    return found[1].replace(LOG_TABLE, LOG) if found else None


def _split_call(text: bytes) -> dict[str, Any]:
    call = _CALL.decode(text)
    fields = {name: value for name, value in msgspec.structs.asdict(call).items() if value is not msgspec.UNSET}
    return fields | {name: list(map(bytes, fields[name])) for name in _MESSAGES} | {"raw": bytes(call.raw)}


def _call_fields(text: bytes, split: Resent) -> dict[str, Any] | None:
    """A call's fields, with its messages and its raw payload left as text."""
    try:
        return split(text)
    except ValueError:  # a value that only the standard library reads, or a field that is missing or of another type
        texts = members(text)
        return texts and {
            name: member if name == "raw" else elements(member) if name in _MESSAGES else parse(member)
            for name, member in texts.items()
        }


def _with_whole_offsets(record: Record) -> Record:
    """PostgreSQL leaves the minutes out, as in `2026-01-02 03:04:05.6+00`."""
    for name in _TIMES.intersection(record.fields):
        if isinstance(value := record.fields[name], str) and _OFFSET_IN_HOURS.fullmatch(value):
            record.fields[name] = f"{value}:00"
    return record


def _record(table: str, line: Line, settled: bool, split: Resent) -> Reading:
    try:
        fields = _call_fields(line.text, split) if table in CALL_TABLES else parse(line.text)
    except (NotJson, RecursionError) as error:
        return unparsed(error, line, table, settled)
    if not isinstance(fields, dict):
        return Unreadable("invalid_record", "not a JSON object", line)
    if "org_id" not in fields:
        return Unreadable("invalid_record", f"it has no org_id, so it is no canonical fact of {table}", line)
    record = as_fact(table, line) if is_table_row(table, fields) else Record(table, fields, line)
    return _with_whole_offsets(record) if isinstance(record, Record) else record


def _is_log(source: Source) -> bool:
    """A quarantine log must never be passed over, whatever its name."""
    return any(first.keys() >= {"org_id", "fact_table", "fact_id", "action"} for first in source.head[:1])


def recognises(source: Source) -> bool:
    """A table's name alone may be chance, as for webhook bodies in `pushes/`."""
    return _is_log(source) or bool(table_of(source.name) and any("org_id" in item for item in source.head))


def read(source: Source) -> Iterator[Reading]:
    table = LOG if _is_log(source) else str(table_of(source.name))
    broken, sediments = False, LOG_TABLE in source.name.lower()
    split = Resent("input_messages", _split_call)
    for line in dumps.without_copy_escapes(source.lines):
        reading = _record(table, line, source.settled, split) if isinstance(line, Line) else line
        yield reading._replace(table=table) if isinstance(reading, Unreadable) else reading
        broken, sediments = broken or isinstance(reading, Unreadable), sediments or isinstance(reading, TableRow)
    if table == LOG and sediments and broken:
        yield Unreadable(dumps.REASON, _BROKEN_LOG, Line(1, b""), table)


READER = Reader("canonical", recognises, read)
