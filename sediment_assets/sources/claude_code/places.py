"""Where transcripts are kept, and where a session worked."""

import os
from collections.abc import Iterator
from pathlib import Path

from sediment_assets.facts.records import Line, Source
from sediment_assets.sources.claude_code.entries import Turn, entries_of
from sediment_assets.sources.claude_code.vocabulary import NEW_TEXT, edited_path, new_text
from sediment_assets.sources.reader import Touch, Workplace


def folders() -> list[Path]:
    return [Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "projects").expanduser()]


def workplaces(source: Source) -> Iterator[Workplace | Touch]:
    """Each folder that it moved to, and each edit."""
    place = None
    entries = (each for line in source.lines if isinstance(line, Line) for each in entries_of(line, source.settled))
    for turn in (entry for entry in entries if isinstance(entry, Turn)):
        before, place = place, Workplace(turn.session_id, turn.cwd or "", turn.git_branch)
        if place != before:
            yield place
        for block in turn.message.blocks:
            if block.type == "tool_use" and block.name in NEW_TEXT and (path := edited_path(block.input)):
                yield Touch(place, path, new_text(block.name, block.input).split("\n"), turn.timestamp)
