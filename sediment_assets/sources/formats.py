"""Choose the reader for a file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Protocol

from sediment_assets.sources import canonical, claude_code, codex, litellm, otlp, summaries
from sediment_assets.sources.github import exports, webhooks
from sediment_assets.sources.json_text import NotJson, values
from sediment_assets.sources.lookalikes import lookalike
from sediment_assets.sources.records import MAX_DEPTH, Line, Reading, Source, Unreadable

HEAD_OBJECTS = 50
HEAD_LINES = 1000
UNKNOWN_FORMAT = "its format is not known; a file of canonical facts must be named after its table, as in pushes.jsonl"


class Reader(Protocol):
    def recognises(self, head: list[dict[str, Any]]) -> bool:
        """Whether a file that opens with these objects is of this format."""

    def read(self, source: Source) -> Iterable[Reading]: ...


READERS: list[Reader] = [summaries, claude_code, codex, litellm, otlp, webhooks, exports]


def _head(lines: Iterator[Line | Unreadable]) -> tuple[list[Line | Unreadable], list[dict[str, Any]], list[Unreadable]]:
    """The first lines, the objects in them, and what should have been an object and is not."""
    head: list[Line | Unreadable] = []
    objects: list[dict[str, Any]] = []
    faults: list[Unreadable] = []
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        if isinstance(line, Unreadable):
            faults.append(line)
        elif line.text.lstrip().startswith(b"{"):
            try:
                objects.extend(value for value in values(line.text) if isinstance(value, dict))
            except NotJson as error:
                faults.append(Unreadable("invalid_json", str(error), line))
            except RecursionError:
                faults.append(Unreadable("too_deep", f"nested more than {MAX_DEPTH} levels deep", line))
        if len(objects) >= HEAD_OBJECTS:
            break
    return head, objects, faults


def open_reader(source: Source) -> Iterator[Reading] | str:
    """What a file holds, if its name or its first records tell its format; or else why it cannot be read."""
    if table := canonical.table_of(source.name):
        return canonical.read(table, source)
    head, objects, faults = _head(source.lines)
    if why := lookalike(objects):
        return why
    if reader := next((reader for reader in READERS if reader.recognises(objects)), None):
        return iter(reader.read(replace(source, lines=chain(head, source.lines))))
    if len(faults) < len(head):
        return UNKNOWN_FORMAT
    return (fault for fault in faults if source.settled or fault.reason != "invalid_json")
