"""The readers in users' modules. What they give is checked, and a failure names the reader and the file."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from sediment_assets.errors import InputError
from sediment_assets.facts.admission import MESSAGE_LISTS
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.records import Line, Reading, Record, Source, Unreadable
from sediment_assets.sources.canonical import CALL_TABLES
from sediment_assets.sources.reader import Reader

ENTRY_POINTS = "sediment.readers"
T = TypeVar("T")


def _checked(record: Record) -> Reading:
    """A call's messages and payload become JSON text, as our readers give them."""
    table, fields = record.table, dict(record.fields)
    if table not in LOGGED:
        return Unreadable("invalid_record", f"its reader names {table}, which is no fact table", record.line)
    if "org_id" in fields:  # the mark of a canonical fact, which is redacted less
        return Unreadable("invalid_record", "its reader must leave org_id out", record.line, table)
    if table in CALL_TABLES:
        fields["raw"] = json.dumps(fields.get("raw", {})).encode()
        for name in (name for name in MESSAGE_LISTS if isinstance(fields.get(name), list | tuple)):
            fields[name] = [json.dumps(message).encode() for message in fields[name]]
    return record._replace(fields=fields)


def _read(reader: Reader, source: Source) -> Iterator[Reading]:
    number = 0
    try:
        for reading in reader.read(source):
            yield _checked(reading) if isinstance(reading, Record) else reading
            number = reading.line.number if isinstance(reading, Record | Unreadable) else number
    except Exception as error:
        yield Unreadable("unreadable_file", f"the reader {reader.name} failed: {error!r}", Line(number + 1, b""))


def _asked(reader: Reader, question: Callable[[Source], T], source: Source) -> T:
    try:
        return question(source)
    except Exception as error:
        raise InputError(f"the reader {reader.name} failed on {source.name}: {error!r}") from error


def _guarded(reader: Reader) -> Reader:
    return replace(
        reader,
        recognises=partial(_asked, reader, reader.recognises),
        read=partial(_read, reader),
        workplaces=partial(_asked, reader, lambda source: list(reader.workplaces(source))),
    )


def _declared(module: str) -> list[Reader]:
    try:
        found = [value for value in vars(import_module(module)).values() if isinstance(value, Reader)]
    except Exception as error:
        raise InputError(f"the readers of {module} cannot be loaded: {type(error).__name__}: {error}") from error
    if not found:
        raise InputError(f"{module} declares no reader; give it a `sediment_assets.Reader`")
    return found


@cache
def outside_readers(*modules: str) -> list[Reader]:
    """Those of the installed packages, and of these modules."""
    named = (*(point.module for point in entry_points(group=ENTRY_POINTS)), *modules)
    return [_guarded(reader) for module in dict.fromkeys(named) for reader in _declared(module)]
