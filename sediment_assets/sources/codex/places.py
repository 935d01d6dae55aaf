"""Where rollouts are kept, and where a thread worked."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import convert

from sediment_assets.facts.records import Line, Source
from sediment_assets.shapes.json_text import NotJson, values
from sediment_assets.sources.codex.entries import Entry, Git, Session
from sediment_assets.sources.codex.tool_calls import ToolCall, changed_files
from sediment_assets.sources.reader import Touch, Workplace

FOLDERS = ("sessions", "archived_sessions")
_TELLING = re.compile(rb'session_meta|turn_context|apply_patch|"changes"')


def folders() -> list[Path]:
    return [Path(os.environ.get("CODEX_HOME") or "~/.codex", name).expanduser() for name in FOLDERS]


def workplaces(source: Source) -> Iterator[Workplace | Touch]:
    """Each folder that it moved to, and each edit. The origin and the commit are those of the first folder."""
    place = None
    for entry in _entries(source):
        files = {}
        with suppress(ValueError):
            match entry.type, entry.payload:
                case "session_meta", _ if not place:
                    session = convert(entry.payload, Session)
                    git = session.git or Git()
                    place = Workplace(session.id, session.cwd or "", git.branch, git.repository_url, git.commit_hash)
                    yield place
                case "turn_context" | "session_meta", {"cwd": str(cwd)} if place and cwd != place.folder:
                    yield (place := Workplace(place.session_id, cwd))
                case "response_item", {"call_id": _} as item:
                    files = ToolCall.of(item).proposed(".")
                case "event_msg", {"changes": changes} | {"item": {"changes": changes}}:
                    files = changed_files(changes)
        if place:
            yield from (Touch(place, path, added, entry.timestamp) for path, added in files.items())


def _entries(source: Source) -> Iterator[Entry]:
    for line in source.lines:
        if isinstance(line, Line) and _TELLING.search(line.text):
            with suppress(NotJson, ValueError, RecursionError):
                yield from (convert(value, Entry) for value in values(line.text))
