"""A session as `opencode export` writes it, which is also how its rows come out of the database."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, convert, field
from msgspec.structs import astuple

from sediment_assets.facts.records import Line, Source
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.dialogue.transcript import Transcript
from sediment_assets.sources.dialogue.turns import Name, Objects, Response, Said, Turn, Usage, Use, counted
from sediment_assets.sources.opencode.dialect import INTERRUPTED, REFUSED, SUM_UP
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.wire import SEALED_REASONING, UNKNOWN, blocks_of

_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry")
_QUICKEST_PERSON_MS = 300
"""A quicker refusal is a program's, as when `opencode run` goes on with a session that a person began."""


class _Times(Struct):
    """In milliseconds since 1970."""

    created: Annotated[float, Meta(ge=1e11)] = 0
    completed: float | None = None
    start: float | None = None
    end: float | None = None
    compacted: float | None = None


class _Session(Struct):
    id: Name
    directory: str
    time: _Times
    version: str | None = None
    parent_id: str | None = field(name="parentID", default=None)
    permission: Objects | None = None


class _Tokens(Struct):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: Any = None


class _Cache(Struct):
    read: int = 0
    write: int = 0


class _Message(Struct):
    id: str
    role: Literal["user", "assistant"]
    time: _Times
    model_id: str | None = field(name="modelID", default=None)
    provider_id: str | None = field(name="providerID", default=None)
    path: dict[str, str] = {}
    tokens: Any = None
    finish: str | None = None
    summary: Any = None
    error: Any = None


class _State(Struct):
    status: str
    input: Any = None
    output: str = ""
    error: str = ""
    metadata: dict[str, Any] | None = None
    attachments: Objects | None = None
    time: _Times = field(default_factory=_Times)


def _moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)


def _attached(file: dict[str, Any]) -> dict[str, str]:
    return {"type": "image" if str(file.get("mime")).startswith("image/") else "document"}


def _heard(part: dict[str, Any]) -> Any:
    match part:
        case {"type": "text"} if not part.get("ignored"):
            return convert(part["text"], str)
        case {"type": "file"} if part.get("mime") not in ("text/plain", "application/x-directory"):
            return _attached(part)
        case {"type": "compaction"}:
            return SUM_UP
        case {"type": "subtask"}:
            return "The following tool was executed by the user"
    return None if part["type"] in ("text", "file", *_BOOKKEEPING) else {"type": str(part["type"])}


class Session(Transcript):
    agent = "opencode"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._turns: list[Turn] = []
        self._by_id: dict[str, Turn] = {}
        self._began, self._attended = 0.0, True
        self._tail: Turn | None = None
        """The first turn that the compaction under way keeps."""
        self._pruned: dict[Turn, datetime] = {}

    def unfolded(self, record: dict[str, Any]) -> Objects | None:
        return [{"info": record["info"]}, *convert(record["messages"], list)] if "messages" in record else None

    def take(self, record: dict[str, Any], line: Line) -> str | None:
        if "parts" not in record:
            session = convert(record["info"], _Session)
            self.place, self.version = Workplace(session.parent_id or session.id, session.directory), session.version
            self.subagent_id, self._began = session.parent_id and session.id, session.time.created
            # `opencode run` forbids questions, and refuses whatever needs permission in a person's words.
            rules = ((rule.get("permission"), rule.get("action")) for rule in session.permission or ())
            self._attended = ("question", "deny") not in rules
            return None
        message, parts = convert(record["info"], _Message), convert(record["parts"], Objects)
        if message.role == "user":
            said = Said("user", list(filter(None, map(_heard, parts))))
            said.by_person = not self.subagent_id and any(p["type"] == "text" and not p.get("synthetic") for p in parts)
            self._tail = next(
                (self._by_id.get(part["tail_start_id"]) for part in parts if "tail_start_id" in part), None
            )
            self._turns.append(self._by_id.setdefault(message.id, said) if "REDACTED" not in message.id else said)
            return None
        response = self._response(message, parts, line)
        was_stopped = message.error or not (message.time.completed or message.finish)
        if was_stopped and not any(use.verdict for use in response.uses):
            was_aborted = isinstance(message.error, dict) and message.error.get("name") == "MessageAbortedError"
            self._turns += [response] if was_aborted or not message.error else []
            return "response that failed, was stopped or is still being written"
        self._by_id[message.id] = response
        if message.summary is True:
            kept = self._turns[self._turns.index(self._tail) : -1] if self._tail in self._turns else []
            response.flags.add("compacted")
            self._turns = [*self._turns[-1:], response, *kept]
            return None
        self._turns.append(response)
        if response.uses and not (response.usage.written or any(part["type"] == "step-start" for part in parts)):
            return "tool call that a person made"
        (self.copies if message.time.created < self._began else self.responses).append(response)
        return None

    def _response(self, message: _Message, parts: Objects, line: Line) -> Response:
        """It is named by its time, since Entire redacts some ids."""
        tokens = counted(message.tokens, _Tokens)
        read, write = astuple(counted(tokens.cache, _Cache))
        response = Response(
            fingerprint(self.subagent_id or self.require_session(), message.time.created),
            _moment(message.time.created),
            line,
            self._turns.copy(),
            model=message.model_id,
            provider=message.provider_id,
            usage=Usage(tokens.input + read + write, tokens.output + tokens.reasoning, read, write),
            finish_reason=message.finish,
            folder=message.path.get("cwd"),
        )
        if any(turn in self._pruned and self._pruned[turn] <= response.time for turn in self._turns):
            response.prompt_flags.add("microcompacted")
        for part in parts:
            if part["type"] in ("text", "reasoning"):
                response.say(part["text"], part["type"])
                response.flags |= {SEALED_REASONING} if "EncryptedContent" in str(part.get("metadata")) else set()
            elif part["type"] == "tool":
                state = convert(part["state"], _State)
                self._answer(response, response.call(part["callID"], part["tool"], state.input), state)
            elif part["type"] not in _BOOKKEEPING:
                response.flags.add(UNKNOWN)
        return response

    def _answer(self, response: Response, use: Use, state: _State) -> None:
        use.ended_at, told = _moment(state.time.end) if state.time.end else None, state.metadata or {}
        if state.time.compacted:
            self._pruned[response] = _moment(state.time.compacted)
        if state.status == "completed":
            use.result, use.verdict = [*blocks_of(state.output), *map(_attached, state.attachments or ())], "applied"
            use.exit_code = convert(told.get("exit"), int | None) if use.tool == "bash" else None
            use.patched((told.get("filediff") or {}).get("patch") or told.get("diff"))
            return
        use.result = state.error if state.status == "error" else INTERRUPTED
        at_once = state.time.start and state.time.end and state.time.end - state.time.start < _QUICKEST_PERSON_MS
        # One refusal ends all the other requests for permission too, in the same words.
        if (refused := REFUSED.match(state.error)) and self._attended and not at_once:
            is_first = all(other.verdict != "refused" for other in response.uses)
            use.verdict, use.feedback = "refused" if is_first or refused[1] else None, refused[1]


def _is_own(record: dict[str, Any]) -> bool:
    match record:
        case {"info": {"id": _, "directory": _, "projectID": _}} | {"info": {"role": _, "time": _}, "parts": list()}:
            return True
    return False


def _folders() -> list[Path]:
    data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "opencode").expanduser()
    return [data / (os.environ.get("OPENCODE_DB") or "opencode.db")]


READER = Session.reader(_is_own, _folders, r"#")
