"""Which transcripts may leave the machine. This is stricter than an import: when in doubt, one stays."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sediment_assets.ingest.discovery import AgentFile
from sediment_assets.ingest.files import open_source
from sediment_assets.ingest.ownership import Owner, Ownership
from sediment_assets.sources.reader import Touch, Workplace
from sediment_assets.sync.choices import Choice
from sediment_resources.mirror.clone import Clone, NoClone
from sediment_resources.mirror.origin import name_of

log = logging.getLogger("sediment")


class Verdict(NamedTuple):
    """What one transcript says of its sessions. A clone is named by its opted-in folder."""

    state: Any
    sessions: list[str]
    worked: dict[str, str]
    """The clone of each folder that it worked in."""
    edited: list[str]
    strays: list[str]
    """The other folders that it worked in, and the files of other repositories that it edited."""


class Going(NamedTuple):
    linked: list[Choice]
    """As an import would link it: to the repositories that it edited, or else to those that it worked in."""
    clones: list[str]


def _clones(choices: list[Choice]) -> Iterator[tuple[str, Clone]]:
    """A folder may have gone to another repository since it was opted in."""
    for choice in choices:
        try:
            clone = Clone.at(Path(choice.path))
        except NoClone:
            clone = None
        if clone and (str(clone.path), *name_of(clone)) == (choice.path, choice.host, choice.repo):
            yield choice.path, clone
        else:
            log.warning("%s no longer holds %s; run `sediment sync add` where it is now", choice.path, choice.repo)


def _is_agents_own(touch: Touch, home: Path) -> bool:
    """An agent's plans lie in its own folder, which may be in a repository of dot files."""
    return Path(touch.path).is_relative_to(home) and not Path(touch.workplace.folder).is_relative_to(home)


class Judge:
    def __init__(self, choices: list[Choice]) -> None:
        self.clones = {path: Ownership(clone) for path, clone in _clones(choices)}

    def _owner(self, place: Workplace, path: str = "") -> str | Owner:
        """The clone, or else what it is to all of them."""
        owner = Owner.NONE
        for clone, ownership in self.clones.items():
            if (owner := ownership.owner(place, path)) is Owner.OURS:
                return clone
        return owner

    def verdict(self, transcript: AgentFile, state: Any, earlier: Verdict | None) -> Verdict:
        """A work tree that has been removed is still whose it was when this transcript was last judged."""
        sessions, edited, strays, worked = set[str](), set[str](), set[str](), dict[str, str]()
        known = {folder: clone for folder, clone in earlier.worked.items() if clone in self.clones} if earlier else {}
        for seen in transcript.reader.workplaces(open_source(transcript.file)):
            sessions.add((seen.workplace if isinstance(seen, Touch) else seen).session_id)
            if isinstance(seen, Touch):
                if isinstance(owner := self._owner(seen.workplace, seen.path), str):
                    edited.add(owner)
                elif owner is Owner.OTHER and not _is_agents_own(seen, transcript.folder.parent):
                    strays.add(seen.path)
            elif seen.folder:
                owner = self._owner(seen)
                if isinstance(owner := known.get(seen.folder, owner) if owner is Owner.GONE else owner, str):
                    worked[seen.folder] = owner
                else:
                    strays.add(seen.folder)
        return Verdict(state, sorted(sessions), worked, sorted(edited), sorted(strays))


def sorted_out(verdicts: Mapping[str, Verdict], choices: list[Choice]) -> tuple[dict[str, Going], dict[str, str]]:
    """The repositories of each transcript that goes; and why one stays though it worked in one or edited it.

    A session is judged with all its files, such as its subagents'.
    """
    by_session, by_path = defaultdict(list), {choice.path: choice for choice in choices}
    for verdict in verdicts.values():
        for session in verdict.sessions:
            by_session[session].append(verdict)
    going, held = {}, {}
    for name, verdict in verdicts.items():
        kin = [other for session in verdict.sessions for other in by_session[session]]
        worked = {clone for other in kin for clone in other.worked.values()}
        edited = {clone for other in kin for clone in other.edited}
        strays = [*(path for other in kin for path in other.strays), *sorted((worked | edited) - by_path.keys())]
        if by_path.keys().isdisjoint(worked | edited):
            continue
        if strays or not all(any(other.worked for other in by_session[each]) for each in verdict.sessions):
            held[name] = f"it also worked in {strays[0]}" if strays else "it names no folder"
        elif len({by_path[clone].lakehouse for clone in worked | edited}) > 1:
            held[name] = "its repositories go to different lakehouses"
        else:
            going[name] = Going([by_path[clone] for clone in sorted(edited or worked)], sorted(worked | edited))
    return going, held
