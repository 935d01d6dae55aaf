"""Find a clone's transcripts in the folders where agents keep all of theirs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sediment_assets.ingest.files import open_source
from sediment_assets.ingest.ownership import Owner, Ownership
from sediment_assets.ingest.readers import outside_readers
from sediment_assets.sources.formats import READERS
from sediment_assets.sources.lookalikes import is_sidecar
from sediment_assets.sources.reader import Reader, Touch, Workplace
from sediment_resources.inputs import InputFile, find_files
from sediment_resources.mirror.clone import Clone
from sediment_resources.settings import Settings

log = logging.getLogger("sediment")


def all_readers() -> tuple[Reader, ...]:
    return (*READERS, *outside_readers(*Settings().readers))


def agent_folders() -> list[tuple[Path, Reader]]:
    return [(Path(folder).expanduser(), reader) for reader in all_readers() for folder in reader.folders()]


class AgentFile(NamedTuple):
    file: InputFile
    folder: Path
    reader: Reader


def agent_files(folders: Iterable[tuple[Path, Reader]]) -> list[AgentFile]:
    """The transcripts in the agents' folders, each session's own before those of its subagents."""
    return [
        AgentFile(file, folder, reader)
        for folder, reader in folders
        if folder.exists()
        for file in sorted(find_files(str(folder), named=False), key=lambda file: file.key.count("/"))
        if reader.keeps(file.key) and not is_sidecar(file.name)
    ]


def sessions_of(files: Iterable[AgentFile]) -> set[str]:
    seen = (seen for file, _, reader in files for seen in reader.workplaces(open_source(file)))
    return {place.session_id for place in seen if isinstance(place, Workplace)}


class Found(NamedTuple):
    files: list[InputFile]
    left_out: dict[str, dict[str, int]]
    """How many other sessions started in each folder: one that is `elsewhere`, or `gone` and so cannot be told."""
    sessions: dict[str, list[str]]
    """The sessions in each file that has any."""
    undecided: set[str]
    """The sessions that were left out, and whose folder or files are gone."""


@dataclass
class _Session:
    """With its subagents."""

    files: dict[str, InputFile] = field(default_factory=dict)
    places: list[Workplace] = field(default_factory=list)
    edited: set[Owner] = field(default_factory=set)
    strays: list[Touch] = field(default_factory=list)
    """Its edits of files that are gone."""


def _sessions(ownership: Ownership, files: list[AgentFile]) -> dict[str, _Session]:
    sessions: defaultdict[str, _Session] = defaultdict(_Session)
    for number, (file, folder, reader) in enumerate(files, 1):
        log.info("looking at transcript %d of %d, in %s", number, len(files), folder)
        for seen in reader.workplaces(open_source(file)):
            if isinstance(seen, Workplace):
                sessions[seen.session_id].files[file.name] = file
                sessions[seen.session_id].places.append(seen)
            if not isinstance(seen, Touch):
                continue
            session, owner = sessions[seen.workplace.session_id], ownership.owner(seen.workplace, seen.path)
            if owner is not Owner.OTHER or not Path(seen.path).is_relative_to(folder.parent):
                session.edited.add(owner)  # an agent's own plans may lie in a repository of dot files
            if owner is Owner.GONE:
                session.strays.append(seen)
    return sessions


def transcripts_of(clone: Clone, among: list[AgentFile] | None = None) -> Found:
    """Those of the sessions that edited the repository, or that worked in it and edited no other."""
    ownership = Ownership(clone)
    sessions = _sessions(ownership, agent_files(agent_folders()) if among is None else among)
    ownership.recognise_commits({place for session in sessions.values() for place in session.places})
    ownership.recognise_edits([touch for session in sessions.values() for touch in session.strays])
    files: dict[str, InputFile] = {}
    left_out: dict[str, Counter[str]] = {"elsewhere": Counter(), "gone": Counter()}
    in_file, undecided = defaultdict(list), set()
    for session_id, session in sessions.items():
        worked = [ownership.owner(place) for place in session.places]
        edited = session.edited | {ownership.owner(each.workplace, each.path) for each in session.strays}
        for name in session.files:
            in_file[name].append(session_id)
        if Owner.OURS in edited or (Owner.OURS in worked and Owner.OTHER not in edited):
            files |= session.files
        else:
            left_out["gone" if worked[0] is Owner.GONE else "elsewhere"][session.places[0].folder] += 1
            undecided |= {session_id} if Owner.GONE in {*worked, *edited} else set()
    counts = {why: dict(counts.most_common()) for why, counts in left_out.items()}
    return Found(list(files.values()), counts, in_file, undecided)
