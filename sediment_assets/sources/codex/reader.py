"""One pass over a rollout."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec import convert

from sediment_assets.contracts.text import fingerprint
from sediment_assets.sources.codex.edits import Edits
from sediment_assets.sources.codex.entries import BOOKKEEPING, HARNESS, Counts, Entry, Session, Turn, is_header, made_at
from sediment_assets.sources.codex.responses import Response
from sediment_assets.sources.objects import read_objects
from sediment_assets.sources.origins import origin
from sediment_assets.sources.records import Ignored, Line, Reading, Source
from sediment_assets.sources.wire import Piece, encoded, pieces_of, text_of


class _Rollout:
    def __init__(self) -> None:
        self.sessions: list[Session] = []  # the file's own, then those whose history it replays
        self.header_time: datetime | None = None
        self.turn, self.turn_id, self.place = Turn(), "", 0
        self.context: list[bytes] = []
        self.flags: set[str] = set()
        self.prompts: list[int] = []
        self.response: Response | None = None
        self.writing, self.total_tokens, self.last_id = False, 0, ""
        self.edits, self.reviewing = Edits(), False

    def take(self, record: dict[str, Any], line: Line) -> Iterator[Reading]:
        if "payload" not in record and (is_header(record) or self.header_time):
            kind = "session_meta" if is_header(record) else record.get("record_type", "response_item")
            record = {"timestamp": self.header_time or record["timestamp"], "type": kind, "payload": record}
            self.header_time = convert(record, Entry).timestamp
        entry = convert(record, Entry)
        match entry.type:
            case "session_meta":
                self.sessions.append(session := convert(entry.payload, Session))
                for elder in sorted({session.id, session.parent_id or session.id} - {self.sessions[0].id}):
                    yield origin(self.sessions[0].id, elder, entry.timestamp, line)
                if len(self.sessions) == 1:
                    self._restart([])
            case "turn_context":
                self.turn, self.reviewing = convert(entry.payload, Turn), False
            case "response_item":
                yield from self._item(entry, line)
            case "event_msg":
                yield from self._event(entry.payload)
            case "compacted":
                summary = {"role": "user", "content": entry.payload.get("message")}
                items = convert(entry.payload.get("replacement_history") or [summary], list)
                self._restart([piece for item in items for piece in pieces_of(item) or ()], "compacted")
            case other if other not in BOOKKEEPING:
                yield Ignored(f"{HARNESS} record type {other}")

    def _restart(self, history: list[Piece], *flags: str) -> None:
        system = [text_of(session.base_instructions or session.instructions) for session in self.sessions[:1]]
        self.context, self.flags, self.prompts, self.writing = [], set(flags), [], False
        self._hear(
            [*(piece for text in system for piece in pieces_of({"role": "system", "content": text}) or ()), *history]
        )

    def _hear(self, pieces: list[Piece]) -> None:
        self._stop_writing()
        self.context += encoded(pieces)
        self.flags.update(*(piece.flags for piece in pieces))

    def _stop_writing(self) -> None:
        if self.writing and self.response:
            self.writing = False
            self._hear(self.response.pieces)

    def finish(self) -> Iterator[Reading]:
        self._stop_writing()
        response, self.response = self.response, None
        if response and (response.usage or any(piece.parts for piece in response.pieces)):
            yield response.record()

    def _item(self, entry: Entry, line: Line) -> Iterator[Reading]:
        item, call_id = entry.payload, entry.payload.get("call_id")
        if (pieces := pieces_of(item)) is None:
            if item.get("type") not in BOOKKEEPING:
                yield Ignored(f"{HARNESS} item type {item.get('type')}")
        elif pieces and pieces[0].role == "assistant" and not self.reviewing:
            if not (self.writing and self.response):
                yield from self.finish()
                self.response, self.writing = self._begin(entry, line), True
            self.response.pieces += pieces
            if isinstance(call_id, str):
                self.edits.called(call_id, item, self.response)
        elif pieces:
            self._hear(pieces)
            if isinstance(call_id, str):
                yield from self.edits.answered(call_id, item.get("output"), entry.timestamp, line)

    def _begin(self, entry: Entry, line: Line) -> Response:
        """Responses have no id. Their turn and place name them, in a fork too; without turn ids, their content."""
        if not self.sessions:
            raise ValueError("no session_meta line comes before it, so its session is not known")
        self.place += 1
        content = (self.last_id, [text.decode() for text in self.context[-1:]], entry.payload)
        self.last_id = fingerprint(self.turn_id, self.place) if len(self.turn_id) > 8 else fingerprint(*content)
        session, begun = self.sessions[0], made_at(self.turn_id)
        session_id, time, flags = session.id, entry.timestamp, self.flags.copy()
        if session.parent_id and begun and begun < (made_at(session.id) or begun):
            elders = [each.id for each in self.sessions if (made_at(each.id) or time) <= begun]
            session_id, time = max(elders, default=session.parent_id), begun + timedelta(milliseconds=self.place)
            flags.add("replayed")
        elif isinstance(session.source, dict) and "subagent" in session.source:
            flags.add("subagent")
        return Response(self.last_id, session_id, session, self.turn, time, line, self.context.copy(), flags)

    def _event(self, event: dict[str, Any]) -> Iterator[Reading]:
        match event:
            case {"type": "token_count", "info": dict(info)}:
                counts = convert(info, Counts)
                before, self.total_tokens = self.total_tokens, counts.total_token_usage.total_tokens
                if self.response and self.total_tokens != before:
                    self.response.usage = counts.last_token_usage
                    yield from self.finish()
            case {"type": "task_started" | "turn_started", "turn_id": str(turn_id)} if turn_id != self.turn_id:
                yield from self.finish()
                self.turn_id, self.place = turn_id, 0
            case {"type": "task_complete" | "turn_complete" | "turn_aborted"}:
                self.reviewing = False
                yield from self.finish()
            case {"type": "entered_review_mode" | "exited_review_mode"}:
                self.reviewing = True  # another thread reviews, and the client writes its findings here as a reply
            case {"type": "user_message"} | {"type": "item_completed", "item": {"type": "UserMessage"}}:
                self.prompts = sorted({*self.prompts, max(len(self.context) - 1, 0)})  # it echoes the last message
                self.edits.person_spoke()
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self.prompts:
                yield from self.finish()
                del self.context[self.prompts[-turns:][0] :], self.prompts[-turns:]
            case {"type": "patch_apply_end", "success": True, "call_id": str(call_id), "changes": changes} | {
                "item": {"type": "FileChange", "status": "completed", "id": str(call_id), "changes": changes}
            }:
                self.edits.applied(call_id, changes)


def read(source: Source) -> Iterator[Reading]:
    rollout = _Rollout()
    yield from read_objects(source, HARNESS, rollout.take)
    if rollout.response and not source.settled:
        yield Ignored(f"{HARNESS} response still being written")
    elif rollout.writing and rollout.total_tokens:
        yield Ignored(f"{HARNESS} response cut off before its token count")
    else:
        yield from rollout.finish()
