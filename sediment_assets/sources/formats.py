"""Choose the reader for a file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Protocol

from sediment_assets.sources import canonical, claude_code, codex, litellm, otlp, summaries
from sediment_assets.sources.github import exports, webhooks
from sediment_assets.sources.json_text import NotJson, values
from sediment_assets.sources.lookalikes import lookalike
from sediment_assets.sources.objects import unparsed
from sediment_assets.sources.records import Line, Reading, Source, Unreadable

HEAD_OBJECTS = 50
HEAD_LINES = 1000
UNKNOWN_FORMAT = "its format is not known; a file of canonical facts must be named after its table, as in pushes.jsonl"


class Reader(Protocol):
    def recognises(self, head: list[dict[str, Any]]) -> bool:
        """Whether a file that opens with these objects is of this format."""

    def read(self, source: Source) -> Iterable[Reading]: ...


READERS: list[Reader] = [summaries, claude_code, codex, litellm, otlp, webhooks, exports]


def _head(source: Source) -> tuple[list[Line | Unreadable], list[dict[str, Any]], list[Reading]]:
    """The first lines, the objects in them, and what should have been an object and is not."""
    head: list[Line | Unreadable] = []
    objects: list[dict[str, Any]] = []
    faults: list[Reading] = []
    for line in islice(source.lines, HEAD_LINES):
        head.append(line)
        if isinstance(line, Unreadable):
            faults.append(line)
        elif line.text.lstrip().startswith(b"{"):
            try:
                objects.extend(value for value in values(line.text) if isinstance(value, dict))
            except (NotJson, RecursionError) as error:
                faults.append(unparsed(error, line, "first", source.settled))
        if len(objects) >= HEAD_OBJECTS:
            break
    return head, objects, faults


def open_reader(source: Source) -> Iterator[Reading] | str:
    """What a file holds, if its name or its first records tell its format; or else why it cannot be read."""
    if table := canonical.table_of(source.name):
        return canonical.read(table, source)
    head, objects, faults = _head(source)
    if why := lookalike(objects):
        return why
    if reader := next((reader for reader in READERS if reader.recognises(objects)), None):
        return iter(reader.read(replace(source, lines=chain(head, source.lines))))
    return UNKNOWN_FORMAT if len(faults) < len(head) else iter(faults)
