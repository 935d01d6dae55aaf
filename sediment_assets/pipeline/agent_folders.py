"""Find a clone's transcripts in the folders where agents keep all of theirs."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sediment_assets.pipeline.reading import open_source
from sediment_assets.sources import claude_code, codex
from sediment_assets.sources.records import Source
from sediment_resources.inputs import InputFile, find_files
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.origin import name_of, split_origin, work_trees

log = logging.getLogger("sediment")


def folders() -> dict[Path, Callable[[Source], Iterator[str]]]:
    """Each folder, and what tells where one of its sessions worked."""
    claude_home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    codex_home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return {
        claude_home / "projects": claude_code.workplaces,
        codex_home / "sessions": codex.workplaces,
        codex_home / "archived_sessions": codex.workplaces,
    }


def transcripts_of(clone: Clone) -> list[InputFile]:
    """Those whose session worked in the clone, in one of its work trees, or in another clone of its origin."""
    roots, name = work_trees(clone), name_of(clone)

    def is_ours(place: str) -> bool:
        with suppress(ValueError):  # a character that no path can hold
            if Path(place).is_absolute():
                return any(map(Path(os.path.realpath(place)).is_relative_to, roots))
        return split_origin(place.lower()) == name

    found: list[InputFile] = []
    for folder, workplaces in folders().items():
        files = (
            [file for file in find_files(str(folder)) if ".jsonl" in Path(file.key).suffixes] if folder.is_dir() else []
        )
        sessions = set()
        for number, file in enumerate(sorted(files, key=lambda file: file.key.count("/")), 1):
            log.info("looking at transcript %d of %d in %s", number, len(files), folder)
            # A subagent's file lies in a folder named after its session, wherever it worked itself.
            if file.key.partition("/subagents/")[0] in sessions or any(map(is_ours, workplaces(open_source(file)))):
                sessions.add(file.key.partition(".jsonl")[0])
                found.append(file)
    return found
