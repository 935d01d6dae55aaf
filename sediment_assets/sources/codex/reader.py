"""One pass over a rollout."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec import convert

from sediment_assets.facts.records import Ignored, Line, Reading, Source, Unreadable
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.codex.ancestors import inherited
from sediment_assets.sources.codex.context import Context
from sediment_assets.sources.codex.edits import Edits
from sediment_assets.sources.codex.entries import (
    BOOKKEEPING,
    HARNESS,
    Counts,
    Entry,
    Session,
    Turn,
    Usage,
    is_header,
    made_at,
    recognises,
)
from sediment_assets.sources.codex.places import folders, workplaces
from sediment_assets.sources.codex.responses import Response
from sediment_assets.sources.codex.truncation import truncated
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.requests import each_list_once, origin
from sediment_assets.sources.wire import UNKNOWN, pieces_of, text_of

IMPORTED_TURN = "external-import"
MISSING = "history_missing"


class _Rollout:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.sessions: list[Session] = []  # the file's own, then those whose history it replays
        self.header_time: datetime | None = None
        self.time: datetime | None = None
        self.turn, self.turn_id, self.places = Turn(), "", Counter[str]()
        self.context, self.edits = Context(), Edits()
        self.response: Response | None = None
        self.writing = self.reviewing = self.between_turns = False
        self.total_tokens, self.last_id = 0, ""

    def take(self, record: dict[str, Any], line: Line) -> Iterator[Reading]:
        if "payload" not in record and (is_header(record) or self.header_time):
            kind = "session_meta" if is_header(record) else record.get("record_type", "response_item")
            record = {"timestamp": self.header_time or record["timestamp"], "type": kind, "payload": record}
            self.header_time = convert(record, Entry).timestamp
        entry = convert(record, Entry)
        self.time = None if self.header_time else entry.timestamp
        match entry.type:
            case "session_meta":
                yield from self._session(convert(entry.payload, Session), entry.timestamp, line)
            case "turn_context":
                self.turn, self.reviewing, self.between_turns = convert(entry.payload, Turn), False, False
            case "response_item":
                yield from self._item(entry, line)
            case "event_msg":
                yield from self._event(entry, line)
            case "token_usage_record":
                yield from self.finish(convert(entry.payload.get("usage"), Usage))
            case "compacted":
                summary = {"role": "user", "content": entry.payload.get("message")}
                items = convert(entry.payload.get("replacement_history") or [summary], list[dict[str, Any]])
                self._restart("compacted")
                for item in items:
                    yield from self._hear(item)
            case other if other not in BOOKKEEPING:
                yield Ignored(f"{HARNESS} record type {other}")

    def _session(self, session: Session, time: datetime, line: Line) -> Iterator[Reading]:
        self.sessions.append(session)
        elders = {session.id, session.parent_id or session.parent_thread_id or session.id} - {self.sessions[0].id}
        yield from (origin(self.sessions[0].id, elder, time, line) for elder in sorted(elders))
        if len(self.sessions) == 1:
            self._restart()
            for record in inherited(session.history_base, self.source):
                try:  # its facts are those of its own file
                    deque(self.take(record or {}, line), maxlen=0)
                except ValueError:
                    self.context.flags.add(MISSING)
            self.response, self.writing, self.total_tokens = None, False, 0

    def _restart(self, *flags: str) -> None:
        instructions = (text_of(session.base_instructions or session.instructions) for session in self.sessions)
        self.context, self.writing = Context(next(instructions, ""), *flags), False

    def finish(self, usage: Usage | None = None) -> Iterator[Reading]:
        response, self.response, self.writing = self.response, None, False
        if response and (usage or any(piece.parts for piece in response.pieces)):
            response.usage = usage
            if response.prompt.tools:
                yield response.prompt.tools.record(response.time, response.line)
            yield response.record()

    def _hear(self, item: dict[str, Any]) -> Iterator[Reading]:
        if (pieces := pieces_of(item)) is not None:
            self.context.add(item, pieces)
        elif item.get("type") not in BOOKKEEPING:
            self.context.flags.add(UNKNOWN)
            yield Ignored(f"{HARNESS} item type {item.get('type')}")

    def _item(self, entry: Entry, line: Line) -> Iterator[Reading]:
        item, call_id = entry.payload, entry.payload.get("call_id")
        sampled_from = entry.metadata.sampled_through_sequence
        if (limit := entry.metadata.fallback_token_limit_override) and "output" in item:
            item = item | {"output": truncated(item["output"], limit)}
        if not (pieces := pieces_of(item)):
            yield from self._hear(item)
            return
        if pieces[0].role != "assistant" or self.reviewing:
            self.writing = False
            if isinstance(call_id, str):
                yield from self.edits.answered(call_id, entry.payload.get("output"), entry.timestamp, line)
        elif self.turn_id.startswith(IMPORTED_TURN) or (self.between_turns and sampled_from is not None):
            self.writing = False
            self.places[self.turn_id] += 1
            named = f"{HARNESS}:{fingerprint(self.turn_id, self.places[self.turn_id])}"
            yield Ignored(f"{HARNESS} reply that was copied in from elsewhere", named)
        else:
            if self.writing and self.response and self.response.sampled_from != sampled_from:
                self.response = None  # the stream broke, and the request was sent again with what had come
                self.places[self.turn_id] -= 1
                yield Ignored(f"{HARNESS} response cut off before its token count")
            if not (self.writing and self.response):
                yield from self.finish()
                self.response, self.writing = self._begin(entry, line), True
            self.response.pieces += pieces
            if isinstance(call_id, str):
                self.edits.called(call_id, item, self.response)
        self.context.add(item, pieces)

    def _begin(self, entry: Entry, line: Line) -> Response:
        """A response is named by its turn and place, in a fork too; without turn ids, by its content."""
        if not self.sessions:
            raise ValueError("no session_meta line comes before it, so its session is not known")
        self.places[self.turn_id] += 1
        prompt, place = self.context.prompt(), self.places[self.turn_id]
        content = (self.last_id, [text.decode() for text in prompt.messages[-1:]], entry.payload)
        self.last_id = fingerprint(self.turn_id, place) if len(self.turn_id) > 8 else fingerprint(*content)
        session, begun = self.sessions[0], made_at(self.turn_id)
        session_id, time = session.id, entry.timestamp
        flags = {"request_cut"} if entry.metadata.compaction_output else set()  # nothing records the order to sum up
        if session.parent_id and begun and begun < (made_at(session.id) or begun):
            elders = [each.id for each in self.sessions if (made_at(each.id) or time) <= begun]
            session_id, time = max(elders, default=session.parent_id), begun + timedelta(milliseconds=place)
            flags.add("replayed")
        elif isinstance(session.source, dict) and "subagent" in session.source:
            flags.add("subagent")
        family = {name for each in self.sessions for name in (each.id, each.parent_id) if name}
        marks, sampled_from = () if begun else tuple(sorted(family)), entry.metadata.sampled_through_sequence
        return Response(self.last_id, session_id, session, self.turn, time, line, prompt, flags, marks, sampled_from)

    def _event(self, entry: Entry, line: Line) -> Iterator[Reading]:
        match entry.payload:
            case {"type": "token_count", "info": dict(info)}:
                counts = convert(info, Counts)
                before, self.total_tokens = self.total_tokens, counts.total_token_usage.total_tokens
                if self.total_tokens != before:
                    yield from self.finish(counts.last_token_usage)
            case {"type": "task_started" | "turn_started", "turn_id": str(turn_id)} if turn_id != self.turn_id:
                yield from self.finish()
                self.turn_id, self.between_turns = turn_id, False
            case {"type": "task_complete" | "turn_complete" | "turn_aborted"}:
                self.reviewing, self.between_turns = False, True
                yield from self.finish()
            case {"type": "entered_review_mode" | "exited_review_mode"} | {
                "item": {"type": "EnteredReviewMode" | "ExitedReviewMode"}
            }:
                self.reviewing = True  # another thread reviews, and the client writes its findings here as a reply
            case {"type": "user_message"} | {"type": "item_completed", "item": {"type": "UserMessage"}}:
                self.context.mark_turn()
                self.edits.person_spoke()
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                yield from self.finish()
                self.context.roll_back(turns)
            case ({"type": "patch_apply_end", "call_id": str(call_id), "changes": _} as patch) | {
                "type": "item_completed",
                "item": {"type": "FileChange", "id": str(call_id), "changes": _} as patch,
            }:
                yield from self.edits.ended(call_id, patch, entry.timestamp, line)


def read(source: Source) -> Iterator[Reading]:
    rollout = _Rollout(source)
    for reading in each_list_once(read_objects(source, HARNESS, rollout.take)):
        if isinstance(reading, Unreadable):
            rollout.context.flags.add(MISSING)
        yield reading
    is_over = source.is_over(rollout.time) if rollout.time else source.settled
    if rollout.response and not is_over:
        yield Ignored(f"{HARNESS} response still being written")
    elif rollout.writing and rollout.total_tokens:
        yield Ignored(f"{HARNESS} response cut off before its token count")
    else:
        yield from rollout.finish()
    if is_over:
        yield from rollout.edits.unanswered()


READER = Reader(HARNESS, recognises, read, folders, workplaces=workplaces)
