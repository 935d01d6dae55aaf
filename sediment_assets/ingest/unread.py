"""The transcripts that a place has gained since it was read. Only those are opened."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sediment_assets.ingest.discovery import agent_files, sessions_of, transcripts_of
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.reader import Reader
from sediment_resources.inputs import InputFile, as_whole, find_files
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.command import Git
from sediment_resources.objects import Folder

Marks = dict[str, Any]
AGENTS, CHECKPOINTS = "agents' folders", "checkpoints"


@dataclass
class Unread:
    place: str
    marks: Marks
    """The state of all that the place holds, to be kept once these are stored."""
    files: list[InputFile] = field(default_factory=list)
    checkpoints: Checkpoints | None = None
    left_out: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.checkpoints.copies if self.checkpoints else self.files)


def states_of(files: Iterable[InputFile]) -> dict[str, list[Any]]:
    """A transcript's last response is only taken once it has gone quiet, so that is a change too."""
    listing = cache(lambda bucket: {key: state for key, *state in bucket.entries("")})

    def state(file: InputFile) -> list[Any]:
        if isinstance(file.objects, Folder):
            return [*file.state, file.settled]
        return list(listing(file.objects).get(file.key, ()))

    return {file.name: state(file) for file in files}


def in_location(location: str, marks: Marks) -> Unread:
    """Of a file, folder or prefix whose transcripts all belong to the repository."""
    states = states_of(files := find_files(location))
    wholes = ([file, *file.sequels] for file in as_whole(files))
    changed = (pieces for pieces in wholes if any(marks.get(piece.name) != states[piece.name] for piece in pieces))
    return Unread(location, states, [piece for pieces in changed for piece in pieces])


def in_agent_folders(clone: Clone, folders: Iterable[tuple[Path, Reader]], marks: Marks) -> Unread:
    """A session is judged again, with all its files, when one of them changes.

    So is one whose folder is gone when the clone gains commits, since they may show whose it was.
    """
    listed = agent_files(folders)
    states, refs = states_of(each.file for each in listed), fingerprint(clone.refs())[:16]
    kept = {
        name: mark
        for name, mark in marks.items()
        if mark["state"] == states.get(name) and mark["undecided_at"] in (None, refs)
    }
    ids = sessions_of(each for each in listed if each.file.name not in kept) if kept else set()
    kept = {name: mark for name, mark in kept.items() if ids.isdisjoint(mark["sessions"])}
    found = transcripts_of(clone, [each for each in listed if each.file.name not in kept])
    for name, sessions in found.sessions.items():
        undecided = refs if found.undecided.intersection(sessions) else None
        kept[name] = {"state": states[name], "sessions": sessions, "undecided_at": undecided}
    return Unread(AGENTS, kept, found.files, left_out=found.left_out)


def in_checkpoints(git: Git, refs: Mapping[str, str], marks: Marks) -> Unread:
    checkpoints = Checkpoints(git, refs)
    held = dict.fromkeys(map(" ".join, checkpoints.copies), True)
    checkpoints.copies = {copy: path for copy, path in checkpoints.copies.items() if " ".join(copy) not in marks}
    return Unread(CHECKPOINTS, held, checkpoints=checkpoints)
