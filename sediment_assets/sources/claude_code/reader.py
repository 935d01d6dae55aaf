"""One pass over a transcript."""

from collections.abc import Iterator
from datetime import datetime

from sediment_assets.facts.records import Ignored, Line, Reading, Record, Source, Unreadable
from sediment_assets.sources.claude_code.edits import Edits
from sediment_assets.sources.claude_code.entries import (
    BOOKKEEPING,
    HARNESS,
    LINKED,
    TURNS,
    Entry,
    Recorded,
    Turn,
    entries_of,
    recognises,
)
from sediment_assets.sources.claude_code.places import folders, workplaces
from sediment_assets.sources.claude_code.progress import Copies
from sediment_assets.sources.claude_code.requests import Requests
from sediment_assets.sources.claude_code.responses import Response
from sediment_assets.sources.claude_code.tree import Node, Tree
from sediment_assets.sources.claude_code.vocabulary import PARTIAL
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.requests import each_list_once, origin

_KNOWN = {*TURNS, *LINKED, *BOOKKEEPING}


def _ends_turn(entry: Entry) -> bool:
    """Versions that record their requests write a response once they have it all, and its text comes last."""
    if not (isinstance(entry, Turn) and entry.request_ref and entry.message.stop_reason == "end_turn"):
        return False
    return any(block.type == "text" for block in entry.message.blocks)


class _Transcript:
    def __init__(self, *flags: str) -> None:
        self.tree, self.flags = Tree(), flags
        self.edits, self.requests = Edits(flags), Requests()
        self.last_time: datetime | None = None
        self.open_response: Response | None = None
        self.opening, self.origin, self.sessions = True, "", set[str]()

    def _origins(self, node: Node, line: Line) -> Iterator[Record]:
        """A fork copies history from its start or from a compaction, under the old session id or its own."""
        self.opening |= node.flag == "compacted"
        if node.response and not node.out_of_place:
            first = node.response.first
            if self.opening:
                self.opening, self.origin, self.sessions = False, f"{HARNESS}:{first.message.id}", set()
            for session_id in sorted({first.session_id, first.own_session_id} - self.sessions):
                self.sessions.add(session_id)
                yield origin(session_id, self.origin, first.timestamp, line)

    def add(self, entry: Entry, line: Line) -> Iterator[Reading]:
        if isinstance(entry, Recorded):
            self.requests.add(entry)
        elif entry.type not in _KNOWN:
            yield Ignored(f"{HARNESS} record type {entry.type}")
        if entry.uuid in self.tree.nodes:  # a resumed session may write its history again
            return
        self.edits.permission_mode = entry.permission_mode or self.edits.permission_mode
        if entry.uuid is None:
            return
        node = self.tree.add(entry.uuid, entry, line)
        if isinstance(entry, Turn):
            self.last_time = entry.timestamp
            if node.response or entry.type == "user":
                self.requests.add_turn(entry.uuid, line, entry.thread, node.response)
            yield from self.edits.add(entry, node, line)
        if not node.in_subagent:
            yield from self._origins(node, line)
        if node.said.by_person:
            self.edits.person_spoke(node.position)
        # A stop reason alone does not show that a response is whole: recent versions put it on every line.
        if node.response or node.said.by_person or entry.subtype == "turn_duration":
            self.open_response = None if _ends_turn(entry) else node.response

    def calls(self, is_over: bool) -> Iterator[Reading]:
        for response in self.tree.responses:
            if response is self.open_response and not is_over:
                yield Ignored(f"{HARNESS} response still being written")
                continue
            if (shape := self.requests.shape(response.first.request_ref)) and shape.tools:
                yield shape.tools.record(response.first.timestamp, response.line)
            yield response.record(self.requests, self.flags)


def read(source: Source) -> Iterator[Reading]:
    """The facts of a transcript. Calls come last, since any line may add to an earlier response."""
    transcript, subagents, copies = _Transcript(), _Transcript(PARTIAL), Copies()
    for line in source.lines:
        if isinstance(line, Unreadable):
            yield line
            continue
        for entry in entries_of(line, source.settled):
            yield from transcript.add(entry, line) if isinstance(entry, Entry) else [entry]
            if isinstance(entry, Entry) and entry.type == "progress" and (copy := copies.turn_in(line)):
                yield from subagents.add(copy, line)
    yield from subagents.calls(is_over=True)  # a longer reading replaces one that was cut short
    yield from each_list_once(transcript.calls(source.is_over(transcript.last_time)))


READER = Reader(HARNESS, recognises, read, folders, workplaces=workplaces)
