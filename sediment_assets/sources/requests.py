"""What readers say of a request: the tools that it offered, whether it is exact, and where its history begins."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, Self

from sediment_assets.facts.records import NOTES, Line, Reading, Record
from sediment_assets.shapes.text import fingerprint


class Tools(NamedTuple):
    """A list of tools, in the shape that the client sent."""

    definitions_id: str
    listed: list[Any]

    @classmethod
    def of(cls, listed: list[Any]) -> Self:
        return cls(f"tools:{fingerprint(listed)}", listed)

    def record(self, time: datetime, line: Line) -> Record:
        fields = {"definitions_id": self.definitions_id, "captured_at": time, "raw": {"tools": self.listed}}
        return Record("tool_definitions", fields, line)


def each_list_once(readings: Iterable[Reading]) -> Iterator[Reading]:
    defined = set()
    for reading in readings:
        if isinstance(reading, Record) and reading.table == "tool_definitions":
            if reading.fields["definitions_id"] in defined:
                continue
            defined.add(reading.fields["definitions_id"])
        yield reading


def call_raw(source: str, flags: Iterable[str], tools: Tools | None = None, **more: Any) -> bytes:
    """A call's `raw` payload."""
    flags = sorted(set(flags))
    offered = {"definitions_id": tools.definitions_id} if tools else {}
    return json.dumps({"source": source, **more, **offered, "flags": flags, "exact": NOTES.issuperset(flags)}).encode()


def origin(session_id: str, origin_id: str, time: datetime, line: Line) -> Record:
    """The fact by which sessions that share history are found."""
    fields = {"session_id": session_id, "origin_id": origin_id}
    return Record("session_origins", fields | {"link_id": f"origin:{fingerprint(fields)}", "captured_at": time}, line)
