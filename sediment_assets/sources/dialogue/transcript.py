"""What an agent's reader fills in, and the `Reader` that follows from it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, ClassVar

from sediment_assets.facts.records import Ignored, Line, Reading, Source, Unreadable
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.dialogue.calls import call_facts
from sediment_assets.sources.dialogue.edits import edit_facts
from sediment_assets.sources.dialogue.turns import Objects, Response
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.reader import Reader, Touch, Workplace
from sediment_assets.sources.requests import each_list_once, origin
from sediment_assets.sources.vocabulary import edits_of


class Transcript(ABC):
    """One file of one session. `take` is given each record in turn, and adds to `responses`."""

    agent: ClassVar[str]

    def __init__(self, source: Source) -> None:
        self.source, self.place = source, Workplace("", "")
        self.version: str | None = None
        self.subagent_id: str | None = None
        """If the file is a subagent's, whose session is then its parent's."""
        self.responses: list[Response] = []
        self.copies: list[Response] = []
        """The responses that a fork took from its parent. They are the parent's calls."""

    @abstractmethod
    def take(self, record: dict[str, Any], line: Line) -> str | None:
        """Take in a record, or say what it is that is passed over."""

    def finish(self) -> None:  # noqa: B027
        """Work out what only the whole file tells."""

    def unfolded(self, record: dict[str, Any]) -> Objects | None:
        """The records in a document that holds a whole session, if this is one."""
        return None

    def require_session(self) -> str:
        if not self.place.session_id:
            raise ValueError("no line that names its session comes before it")
        return self.place.session_id

    def folder_among(self, paths: Iterable[Any], fits: Callable[[str], bool]) -> str:
        """The session's folder, where only a mark of it is recorded. It may lie above a path that the session names."""
        given = (value for each in self.responses for use in each.uses for value in use.arguments.values())
        texts = (text for text in (*paths, *given) if isinstance(text, str) and "\n" not in text and len(text) < 1000)
        kinds = (PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text) for text in texts)
        folders = (str(each) for path in kinds if path.is_absolute() for each in (path, *path.parents))
        return next(filter(fits, folders), "")

    def _taken(self, record: dict[str, Any], line: Line) -> Iterator[Reading]:
        if (records := self.unfolded(record)) is not None:  # so that a bad message costs no other
            lines = (Line(line.number, json.dumps(each).encode()) for each in records)
            yield from read_objects(replace(self.source, lines=lines, settled=True), self.agent, self._taken)
            return
        before = len(self.responses)
        try:
            what = self.take(record, line)
        except Exception:
            del self.responses[before:]  # half a response is no call
            raise
        if what:
            yield Ignored(f"{self.agent} {what}")

    def parse(self) -> Iterator[Reading]:
        """Read the file, and give what yields no fact."""
        whole = None
        for reading in read_objects(self.source, self.agent, self._taken):
            if whole is None and isinstance(reading, Unreadable):
                whole = len(self.responses)
            yield reading
        for response in self.responses[whole:] if whole is not None else ():
            response.prompt_flags.add("history_missing")
        self.finish()
        yield from (Ignored(f"{self.agent} empty response") for response in self.responses if not response.parts)
        self.responses = [response for response in self.responses if response.parts]
        for response in self.responses if self.subagent_id else ():
            response.prompt_flags.add("subagent")

    def facts(self) -> Iterator[Reading]:
        yield from self.parse()
        yield from [Ignored(f"{self.agent} response that a fork copied")] * len(self.copies)
        for first in (self.copies + self.responses)[:1] if self.responses else ():
            opening = fingerprint(first.time.timestamp(), [part.decode() for part in first.parts])
            yield origin(self.place.session_id, self.subagent_id or f"{self.agent}:{opening}", first.time, first.line)
        yield from each_list_once(call_facts(self.agent, self.version, self.place, self.responses))
        yield from edit_facts(self.agent, self.place, self.responses)

    def workplaces(self) -> Iterator[Workplace | Touch]:
        """Each folder that it moved to, and each edit."""
        list(self.parse())
        before = None
        for response in self.responses:
            moved = response.folder not in (None, self.place.folder)
            place = Workplace(self.place.session_id, response.folder or "") if moved else self.place
            if place != before:
                yield (before := place)
            edits = (edit for use in response.uses for edit in edits_of(use.tool, use.arguments))
            yield from (Touch(place, edit.path, edit.added, response.time) for edit in edits if edit.path)

    @classmethod
    def reader(cls, is_own: Callable[[dict[str, Any]], bool], folders: Callable[[], list[Path]], names: str) -> Reader:
        """`is_own` says whether a record can only be this agent's."""
        return Reader(
            cls.agent,
            recognises=lambda source: any(map(is_own, source.head)),
            read=lambda source: cls(source).facts(),
            folders=folders,
            names=names,
            workplaces=lambda source: cls(source).workplaces(),
        )
