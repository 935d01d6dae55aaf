"""A transcript has the prompts and the responses, and neither results, ids nor the model's name."""

import re
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import convert

from sediment_assets.facts.records import RESULTS_OMITTED, Line, Source
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.dialogue.transcript import Transcript
from sediment_assets.sources.dialogue.turns import Objects, Response, Said, Turn, Use
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.vocabulary import edits_of, quoted_by
from sediment_assets.sources.wire import UNKNOWN, blocks_of, text_of

_STAMP = re.compile(r"<timestamp>\w+, (\w{3})\w* (\d+, \d+, \d+:\d+)\s([AP]M) \(UTC(?:([-+])(\d+)(?::(\d+))?)?\)<")
_HIDDEN_REASONING = re.compile(r"(?:\A|\n\n)\[REDACTED\]\s*\Z")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PROJECT = re.compile(r"([^/\\]+)[/\\]agent-transcripts[/\\]")
_STEP = timedelta(milliseconds=1)


def _stamp(text: str) -> datetime | None:
    if not (found := _STAMP.search(text)):
        return None
    local = datetime.strptime(f"{found[1]} {found[2]} {found[3]} +0000", "%b %d, %Y, %I:%M %p %z")
    offset = timedelta(hours=int(found[5] or 0), minutes=int(found[6] or 0))
    return local + offset if found[4] == "-" else local - offset


def _slug(folder: str) -> str:
    return re.sub("[^a-z0-9]+", "-", folder.lower()).strip("-")


def _is_retried(use: Use, later: Use) -> bool:
    """Whether a later edit of the file quotes the same text or adds most of the same lines, as after a failure."""
    pairs = (
        (one, other) for one in edits_of(use.tool, use.arguments) for other in edits_of(later.tool, later.arguments)
    )
    for one, other in pairs:
        ours, theirs = ({line.strip() for line in each.added if any(map(str.isalnum, line))} for each in (one, other))
        same_quote = set(quoted_by(use.tool, use.arguments)) & set(quoted_by(later.tool, later.arguments))
        if one.path == other.path and (same_quote or 2 * len(ours & theirs) > len(ours)):
            return True
    return False


class Chat(Transcript):
    agent = "cursor"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._turns: list[Turn] = []
        self._open: list[Response] = []
        """The responses to the last prompt."""
        self._prompts, self._asked = 0, ""
        self._time: datetime | None = None
        self._about = source.about()
        path = PureWindowsPath(source.name)
        own = found[0] if (found := _UUID.match(path.name)) else self._about.session_id
        self.subagent_id = own if path.parent.name == "subagents" else None
        self.place = Workplace((self.subagent_id and path.parent.parent.name) or own or "", "")

    def take(self, record: dict[str, Any], line: Line) -> str | None:
        if record.get("type") == "turn_ended":
            self._end_turn(cut=record.get("status") != "success")
        elif record.get("role") == "user":
            self._end_turn(cut=True)
            blocks = blocks_of(record["message"]["content"])
            stamp = _stamp(text := text_of(blocks))
            self._turns.append(Said("user", blocks, by_person=not self.subagent_id))
            self._prompts, self._asked = self._prompts + 1, stamp.isoformat() if stamp else text
            self._time = max(filter(None, (stamp, self._time)), default=None)
            self.place = self.place._replace(session_id=self.place.session_id or fingerprint(text)[:32])
        elif record.get("role") == "assistant":
            self._respond(convert(record["message"]["content"], Objects), line)
        else:
            return f"record type {record.get('role') or record['type']}"
        return None

    def _respond(self, blocks: Objects, line: Line) -> None:
        """Only a prompt may have a time, to the minute. Its responses follow it a millisecond apart."""
        self._time = self._time and self._time + _STEP
        time = self._time or (self._about.written_at or datetime.fromtimestamp(0, UTC)) + _STEP * line.number
        name = fingerprint(self.subagent_id or self.require_session(), self._prompts, self._asked, len(self._open))
        response = Response(name, time, line, self._turns.copy())
        response.prompt_flags |= set() if self._time else {"time_assumed"}
        self._turns.append(response)
        self._open.append(response)
        self.responses.append(response)
        for block in blocks:
            if block["type"] == "text":
                response.say(_HIDDEN_REASONING.sub("", block["text"]))
            elif block["type"] == "tool_use":
                response.call(f"call_{name[:16]}_{len(response.uses)}", block["name"], block.get("input"))
            else:
                response.flags.add(UNKNOWN)

    def _end_turn(self, *, cut: bool) -> None:
        """Cursor applies an edit without asking. It is taken as applied if the model went on and did not try again."""
        uses = [(each, use) for each in self._open for use in each.uses if edits_of(use.tool, use.arguments)]
        retried = {
            use for (one, use), (other, later) in combinations(uses, 2) if one != other and _is_retried(use, later)
        }
        for response, use in uses:
            if use not in retried and not (cut and response is self._open[-1]):
                use.verdict, use.details = "applied", {"flags": [RESULTS_OMITTED]}
        self._open = []

    def finish(self) -> None:
        if self.source.settled:
            self._end_turn(cut=True)
        if project := _PROJECT.search(self.source.name):
            self.place = self.place._replace(folder=self.folder_among((), lambda at: _slug(at) == _slug(project[1])))


def _is_own(record: dict[str, Any]) -> bool:
    match record:
        case {"role": "user" | "assistant", "message": {"content": list()}}:
            return len(record) == 2
    return False


READER = Chat.reader(_is_own, lambda: [Path("~/.cursor/projects").expanduser()], r"/agent-transcripts/.*\.jsonl$")
