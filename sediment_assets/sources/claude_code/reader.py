"""One pass over a transcript."""

from collections.abc import Iterator

from sediment_assets.sources.claude_code.edits import Edits
from sediment_assets.sources.claude_code.entries import BOOKKEEPING, HARNESS, LINKED, TURNS, Entry, Turn, entries_of
from sediment_assets.sources.claude_code.messages import input_of
from sediment_assets.sources.claude_code.responses import Response
from sediment_assets.sources.claude_code.tree import Node, Tree
from sediment_assets.sources.origins import origin
from sediment_assets.sources.records import Ignored, Line, Reading, Record, Source, Unreadable

_KNOWN = {*TURNS, *LINKED, *BOOKKEEPING}


class _Transcript:
    def __init__(self) -> None:
        self.tree = Tree()
        self.edits = Edits()
        self.open_response: Response | None = None
        self.opening, self.origin, self.sessions = True, "", set[str]()

    def _origins(self, node: Node, line: Line) -> Iterator[Record]:
        """A fork copies history from its start or from a compaction, under the old session id or its own."""
        self.opening |= node.flag == "compacted"
        if node.response:
            first = node.response.first
            if self.opening:
                self.opening, self.origin, self.sessions = False, f"{HARNESS}:{first.message.id}", set()
            if first.session_id not in self.sessions:
                self.sessions.add(first.session_id)
                yield origin(first.session_id, self.origin, first.timestamp, line)

    def add(self, entry: Entry, line: Line) -> Iterator[Reading]:
        if entry.type not in _KNOWN:
            yield Ignored(f"{HARNESS} record type {entry.type}")
        if entry.uuid in self.tree.nodes:  # a resumed session may write its history again
            return
        self.edits.permission_mode = entry.permission_mode or self.edits.permission_mode
        if entry.uuid is None:
            return
        node = self.tree.add(entry.uuid, entry, input_of(entry), line)
        if isinstance(entry, Turn):
            yield from self.edits.add(entry, node.response, node.position, line)
        if not node.in_subagent:
            yield from self._origins(node, line)
        if node.said.by_person:
            self.edits.person_spoke(node.position)
        # A stop reason does not show that a response is whole: recent versions put it on every line.
        if node.response or node.said.by_person or entry.subtype == "turn_duration":
            self.open_response = node.response


def read(source: Source) -> Iterator[Reading]:
    """The facts of a transcript. Calls come last, since any line may add to an earlier response."""
    transcript = _Transcript()
    for line in source.lines:
        if isinstance(line, Unreadable):
            yield line
            continue
        for entry in entries_of(line, source.settled):
            yield from transcript.add(entry, line) if isinstance(entry, Entry) else [entry]
    for response in transcript.tree.responses.values():
        waits = response is transcript.open_response and not source.settled
        yield Ignored(f"{HARNESS} response still being written") if waits else response.record()
