"""A thread that was forked or reverted copies no history: it points to a stretch of another file, which may too."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import convert

from sediment_assets.facts.records import Line, Source
from sediment_assets.shapes.json_text import NotJson, parse, values
from sediment_assets.sources.codex.entries import Base, Entry, Session

Inherited = dict[str, Any] | None
"""A record, or None for history that cannot be read."""


def _header(source: Source) -> Session | None:
    with suppress(NotJson, ValueError, RecursionError):
        if isinstance(line := next(source.lines, None), Line):
            return convert(convert(parse(line.text), Entry).payload, Session)
    return None


def _find(base: Base, others: list[Source]) -> tuple[Source, Base | None] | None:
    """A file's name ends in its id. If it was renamed, the first file of a thread is known by the thread's."""
    named = [each for each in others if f"{base.thread_id}.jsonl" in each.name]
    while candidates := named or others:
        header = _header(other := candidates.pop())
        earlier = header.history_base if header else None
        opens_thread = header and header.id == base.thread_id and (not earlier or earlier.thread_id != header.id)
        if header and (candidates is named or opens_thread):
            return other, earlier
    return None


def _stretch(source: Source, ordinal: int, end: int) -> Iterator[Inherited]:
    """The records after the header, whose ordinal is given."""
    while ordinal + 1 < end:
        line, records = next(source.lines, None), [None]
        with suppress(NotJson, ValueError, RecursionError):
            records = convert(list(values(line.text)), list[dict[str, Any]]) if isinstance(line, Line) else records
        for record in records:
            ordinal = given if record and type(given := record.get("ordinal")) is int else ordinal + 1
            if ordinal < end:
                yield record
        if line is None:
            return


def inherited(base: Base | None, source: Source) -> Iterator[Inherited]:
    stretches: list[Iterator[Inherited]] = []
    seen = {source.name}
    while base:
        if not (found := _find(base, [each for each in source.neighbours() if each.name not in seen])):
            yield None
            break
        (ancestor, earlier), end = found, base.end_ordinal_exclusive
        seen.add(ancestor.name)
        stretches.append(_stretch(ancestor, earlier.end_ordinal_exclusive if earlier else 0, end))
        base = earlier
    for stretch in reversed(stretches):
        yield from stretch
