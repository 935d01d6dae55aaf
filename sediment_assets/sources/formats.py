"""Choose the reader for a file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from sediment_assets.sources import canonical, claude_code
from sediment_assets.sources.json_text import NotJson, parse
from sediment_assets.sources.records import Line, Reading, Source, Unreadable

HEAD_RECORDS = 50

TRANSCRIPTS = [claude_code]


def _objects(head: list[Line | Unreadable]) -> Iterator[dict[str, Any]]:
    for line in head:
        with suppress(NotJson, RecursionError):
            if isinstance(line, Line) and isinstance(value := parse(line.text), dict):
                yield value


def open_reader(source: Source) -> Iterator[Reading] | None:
    """What a file holds, if its name or its first records tell its format."""
    if table := canonical.table_of(source.name):
        return canonical.read(table, source)
    head = list(islice(source.lines, HEAD_RECORDS))
    objects = list(_objects(head))
    known = next((format for format in TRANSCRIPTS if format.recognises(objects)), None)
    if known:
        return iter(known.read(replace(source, lines=chain(head, source.lines))))
    faults = [line for line in head if isinstance(line, Unreadable)]
    return iter(faults) if len(faults) == len(head) else None
