"""What readers take and what they give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

MAX_RECORD_BYTES = 64 * 2**20
MAX_DEPTH = 256
AGAIN = "#2"
"""Follows the accepted id of a retry linkage whose two tool calls have one id, since its contract needs two."""
NOTES = frozenset({"billing_line_omitted", "compacted", "replayed", "subagent", "utc_assumed"})
"""The flags that an exact prompt may have. Any other names a way in which it differs from what the model saw."""
RESULTS_OMITTED = "results_omitted"
"""The flag of a call whose prompt lacks what its tools returned."""
EXIT_CODES = "exit_codes"
"""In a call's `raw` payload, the exit codes of its commands, by tool call, where the model was not told them."""


class Line(NamedTuple):
    """One record of a file, as UTF-8 JSON that nobody has checked yet. Numbers start at 1."""

    number: int
    text: bytes


class Record(NamedTuple):
    """A fact that has yet to be validated and redacted.

    `org_id` may be left out of `fields`. A call's messages are lists of JSON texts as bytes, and its `raw` is one
    such text: give the same bytes for a message that recurs, and it is checked once.
    """

    table: str
    fields: dict[str, Any]
    line: Line
    source_lines: int | None = None
    """For a call that a later reading may find longer: how many lines it has so far."""
    marks: tuple[str, ...] = ()
    """Tell events with one id apart: a copy of this one has at least one of them too, and another event has none."""
    edition: int | None = None
    """Of the readers that made it, if they ran on another machine."""


class Unreadable(NamedTuple):
    """A line that cannot become a fact. It is kept in `rejects`."""

    reason: str
    detail: str
    line: Line
    table: str | None = None


class Ignored(NamedTuple):
    """Something that is no fault and gives no fact, such as a record of an unknown type. It is only counted."""

    what: str
    call_id: str | None = None
    """The id under which an earlier edition of the reader stored it as a call."""


Reading = Record | Unreadable | Ignored


class About(NamedTuple):
    """What is recorded beside a file, for a format that does not say it."""

    written_at: datetime | None = None
    session_id: str | None = None


@dataclass(frozen=True)
class Source:
    """One file, ready to be read once."""

    name: str
    lines: Iterator[Line | Unreadable]
    settled: bool = True
    """False while the file may still be growing."""
    quiet_before: datetime | None = None
    """A session whose last record is older has ended, though its file was just written, as a copy is."""
    neighbours: Callable[[], list["Source"]] = list
    """The files that it may point to, none of them opened yet."""
    head: Sequence[dict[str, Any]] = ()
    """Its first JSON objects, by which a reader knows it. They are among the `lines` too."""
    about: Callable[[], About] = About
    named: bool = False
    """Whether the user named this very file, and not a folder above it."""

    def is_over(self, last_time: datetime | None) -> bool:
        return self.settled or bool(last_time and self.quiet_before and last_time < self.quiet_before)
