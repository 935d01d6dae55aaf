"""Choose the reader for a file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Protocol

from sediment_assets.facts.records import Line, Reading, Source, Unreadable
from sediment_assets.shapes.json_text import NotJson, values
from sediment_assets.sources import canonical, claude_code, codex, dumps, litellm, otlp, summaries
from sediment_assets.sources.github import exports, webhooks
from sediment_assets.sources.lookalikes import lookalike
from sediment_assets.sources.objects import unparsed
from sediment_assets.sources.table_rows import LOG, REMEDY

HEAD_OBJECTS = 50
HEAD_LINES = 1000
UNKNOWN_FORMAT = (
    f"its format is not known; a file of canonical facts must be named after its table, as in pushes.jsonl; {REMEDY}"
)


class Reader(Protocol):
    def recognises(self, head: list[dict[str, Any]]) -> bool:
        """Whether a file that opens with these objects is of this format."""

    def read(self, source: Source) -> Iterable[Reading]: ...


READERS: list[Reader] = [summaries, claude_code, codex, litellm, otlp, webhooks, exports]


def _head(source: Source, table: str | None) -> tuple[list[Line | Unreadable], list[dict[str, Any]], list[Reading]]:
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
        if len(objects) >= HEAD_OBJECTS or (table and objects and "org_id" in objects[-1]):
            break
    return head, objects, faults


def open_reader(source: Source) -> Iterator[Reading] | str:
    """What a file holds, if its name or its first records tell its format; or else why it cannot be read."""
    head, objects, faults = _head(source, table := canonical.table_of(source.name))
    source = replace(source, lines=chain(head, source.lines))
    if refusal := dumps.refusal(head, table):
        return iter([refusal])
    if objects and objects[0].keys() >= {"org_id", "fact_table", "fact_id", "action"}:  # never to be passed over
        return canonical.read(LOG, source)
    if not (table and any("org_id" in item for item in objects)):  # a table's name may be chance, as for webhooks
        if why := lookalike(objects):
            return why
        if reader := next((reader for reader in READERS if reader.recognises(objects)), None):
            return iter(reader.read(source))
    if table:
        return canonical.read(table, source)
    return UNKNOWN_FORMAT if len(faults) < len(head) else iter(faults)
