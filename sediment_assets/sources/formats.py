"""Choose the reader for a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from sediment_assets.facts.records import Line, Reading, Source, Unreadable
from sediment_assets.shapes.json_text import NotJson, values
from sediment_assets.sources import canonical, dumps, otlp, summaries
from sediment_assets.sources.atif import reader as atif
from sediment_assets.sources.claude_code import reader as claude_code
from sediment_assets.sources.codex import reader as codex
from sediment_assets.sources.copilot import reader as copilot
from sediment_assets.sources.cursor import reader as cursor
from sediment_assets.sources.gemini import reader as gemini
from sediment_assets.sources.github import exports, webhooks
from sediment_assets.sources.json_objects import unparsed
from sediment_assets.sources.litellm import reader as litellm
from sediment_assets.sources.lookalikes import lookalike
from sediment_assets.sources.opencode import reader as opencode
from sediment_assets.sources.pi import reader as pi
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.table_rows import REMEDY

HEAD_OBJECTS = 50
HEAD_LINES = 1000
UNKNOWN_FORMAT = (
    f"its format is not known; a file of canonical facts must be named after its table, as in pushes.jsonl; {REMEDY}"
)
_DIALOGUES = (atif, gemini, opencode, pi, copilot, cursor)
READERS = [module.READER for module in (*_DIALOGUES, summaries, claude_code, codex, litellm, otlp, webhooks, exports)]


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


def open_reader(source: Source, outside: Sequence[Reader] = ()) -> Iterator[Reading] | str:
    """What a file holds, if its name or its first records tell its format; or else why it cannot be read."""
    head, objects, faults = _head(source, table := canonical.table_of(source.name))
    source = replace(source, lines=chain(head, source.lines), head=objects)
    if refusal := dumps.refusal(head, table):
        return iter([refusal])
    why_not = lookalike(objects)
    for reader in (canonical.READER, *outside, *(() if why_not else READERS)):
        if reader.recognises(source):
            return iter(reader.read(source))
    if table and not why_not:
        return canonical.read(source)
    return why_not or (UNKNOWN_FORMAT if len(faults) < len(head) else iter(faults))
