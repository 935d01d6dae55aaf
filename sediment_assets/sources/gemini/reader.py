"""A chat is one document, or in later versions a log in which a message is written again whenever it changes."""

import hashlib
import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from sediment_assets.facts.records import Line, Source
from sediment_assets.sources.dialogue.transcript import Transcript
from sediment_assets.sources.dialogue.turns import (
    Name,
    Objects,
    Response,
    Said,
    Time,
    Turn,
    Usage,
    Use,
    awaiting,
    counted,
)
from sediment_assets.sources.gemini.dialect import REFUSED
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.vocabulary import own_words
from sediment_assets.sources.wire import UNKNOWN, blocks_of

_NOTICES = ("info", "error", "warning")
_PARENT = re.compile(r"chats[/\\]([^/\\]+)[/\\][^/\\]+$")
_MADE_AT = re.compile(r"[-_](\d{13})[-_]\w+$")


class _Call(Struct, rename="camel"):
    id: Name
    name: str
    args: Any = None
    status: str | None = None
    timestamp: Time | None = None
    result: Any = None
    result_display: Any = None


class _Tokens(Struct):
    input: int = 0
    output: int = 0
    cached: int = 0
    thoughts: int = 0


class _Message(Struct, rename="camel"):
    id: Name
    type: str
    timestamp: Time
    content: Any = None
    model: str | None = None
    thoughts: Objects | None = None
    tokens: Any = None
    tool_calls: list[_Call] | None = None

    @property
    def parts(self) -> Objects:
        return _parts(self.content)


def _parts(content: Any) -> Objects:
    return convert([{"text": part} if isinstance(part, str) else part for part in blocks_of(content)], Objects)


def _told(response: Any) -> str:
    """A tool's result is sent as an object, which mostly holds one text."""
    match response:
        case {"output": str(text)} | {"error": str(text)} if len(response) == 1:
            return text
    return json.dumps(response)


def _attached(parts: Objects) -> Objects:
    files = (part.get("inlineData") or part["fileData"] for part in parts if part.keys() & {"inlineData", "fileData"})
    return [{"type": "image" if str(file.get("mimeType")).startswith("image/") else "document"} for file in files]


def _answer(use: Use, response: Any, time: datetime | None) -> None:
    use.result, use.ended_at = _told(response), time
    use.verdict = "refused" if REFUSED.match(use.result) else None


class Chat(Transcript):
    agent = "gemini-cli"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._history: dict[str, list[Turn]] = {}
        """By the id of their message."""
        self._uses: dict[tuple[str, int], Use] = {}
        self._project, self._paths, self._masked = None, list[Any](), False

    def unfolded(self, record: dict[str, Any]) -> Objects | None:
        if "messages" in record:
            header = {key: value for key, value in record.items() if key != "messages"}
            return [header] * bool(header.get("sessionId")) + convert(record["messages"], list)
        match record:
            case {"$set": {"messages": list(messages)}}:
                new = [each for each in messages if each["id"] not in self._history]
                return [*new, {"$keep": [each["id"] for each in messages]}]
        return None

    def take(self, record: dict[str, Any], line: Line) -> str | None:
        names = list(self._history)
        match record:
            case {"$rewindTo": name}:
                self._keep(names[: names.index(name)] if name in names else [])
            case {"$patch": dict(patch)}:
                order, removed = patch.get("orderIds") or [], patch.get("removeIds") or []
                self._keep([name for name in names if name not in order and name not in removed] + order)
                for update in convert(patch.get("updates") or [], Objects):
                    if "content" in update and isinstance(self._history.get(update["id"], [None])[0], Said):
                        self._history[update["id"]] = [self._said(_parts(update["content"]))]
                self._masked |= b"<tool_output_masked>" in line.text
            case {"$keep": list(kept)}:
                self._keep(kept)
            case {"$set": _}:
                pass
            case {"sessionId": _}:
                self._open(record)
            case {"type": "user"}:
                self._hear(convert(record, _Message))
            case {"type": "gemini"}:
                self._respond(convert(record, _Message), line)
            case _ if record["type"] not in _NOTICES:
                self._history[f"unknown {len(names)}"] = [Said("user", [], {UNKNOWN})]
                return f"message type {record['type']}"
        return None

    def _open(self, record: dict[str, Any]) -> None:
        name, parent = convert(record["sessionId"], Name), _PARENT.search(self.source.name)
        self.subagent_id = name if record.get("kind") == "subagent" else None
        self.place = Workplace(parent[1] if parent and self.subagent_id else name, "")
        self._project = record.get("projectHash")
        self._paths += blocks_of(record.get("directories"))

    def _keep(self, names: list[str]) -> None:
        self._history = {name: self._history[name] for name in names if name in self._history}

    @property
    def _turns(self) -> list[Turn]:
        return [turn for turns in self._history.values() for turn in turns]

    def _hear(self, message: _Message) -> None:
        for answer in (part["functionResponse"] for part in message.parts if "functionResponse" in part):
            if use := awaiting(self._turns, answer.get("id")):
                _answer(use, answer.get("response"), message.timestamp)
        self._history[message.id] = [self._said(message.parts)]

    def _said(self, parts: Objects) -> Said:
        text = "".join(part["text"] for part in parts if "text" in part)
        said = Said("user", [text, *_attached(parts)], {"compacted"} if "<state_snapshot>" in text else set())
        said.by_person = not self.subagent_id and bool(own_words(text))
        self._paths += re.findall(r"(?m)^ +- (.+)$", text) if text.startswith("<session_context>") else []
        return said

    def _begin(self, message: _Message, name: str, time: datetime, line: Line) -> Response:
        """Without a model, the client wrote it or carried it over."""
        self.require_session()
        response = Response(name, time, line, self._turns, model=message.model, provider="google")
        response.prompt_flags |= {"microcompacted"} if self._masked else set()
        self._history.setdefault(message.id, []).append(response)
        self.responses += [response] if message.model else []
        return response

    def _respond(self, message: _Message, line: Line) -> None:
        if message.id not in self._history:
            first = self._begin(message, message.id, message.timestamp, line)
            thoughts = (f"**{each.get('subject')}**\n{each.get('description')}" for each in message.thoughts or ())
            first.say("\n\n".join(thoughts), "reasoning")
            first.say("".join(part["text"] for part in message.parts if "text" in part and not part.get("thought")))
            for call in (part["functionCall"] for part in message.parts if "functionCall" in part):
                if not message.tool_calls:
                    first.call(call.get("id") or call["name"], call["name"], call.get("args"))
        responses = [turn for turn in self._history[message.id] if isinstance(turn, Response)]
        tokens = counted(message.tokens, _Tokens)
        responses[0].usage = Usage(tokens.input, tokens.output + tokens.thoughts, tokens.cached)
        for place, call in enumerate(message.tool_calls or ()):
            if (message.id, place) not in self._uses:
                # Older versions add a response that has only tool calls to the message before it.
                made, ended = _MADE_AT.search(call.id), next((use.ended_at for use in responses[-1].uses), None)
                if made and ended and call.timestamp and int(made[1]) > ended.timestamp() * 1000:
                    responses.append(self._begin(message, f"{message.id}:{place}", call.timestamp, line))
                self._uses[message.id, place] = responses[-1].call(call.id, call.name, call.args)
            self._conclude(self._uses[message.id, place], call)

    def _conclude(self, use: Use, call: _Call) -> None:
        parts = [part for part in blocks_of(call.result) if isinstance(part, dict) and "functionResponse" in part]
        own = [each for part in parts if (each := part["functionResponse"]).get("id") in (call.id, None)]
        if own and use.result is None:
            _answer(use, own[0].get("response"), call.timestamp)
        if call.status == "success":
            use.verdict = "applied"
        if isinstance(shown := call.result_display, dict):
            use.patched(shown.get("fileDiff"))
            changed = any(
                count
                for key, count in counted(shown.get("diffStat"), dict[str, int]).items()
                if key.startswith("user_")
            )
            use.details |= {"user_modified": changed}
            self._paths.append(shown.get("filePath"))

    def finish(self) -> None:
        def fits(folder: str) -> bool:
            return hashlib.sha256(folder.encode(errors="replace")).hexdigest() == self._project

        self.place = self.place._replace(folder=self.folder_among(self._paths, fits))


def _is_own(record: dict[str, Any]) -> bool:
    return record.keys() >= {"sessionId", "projectHash"} or record.get("type") == "gemini"


def _folders() -> list[Path]:
    return [Path(os.environ.get("GEMINI_CLI_HOME") or "~", ".gemini/tmp").expanduser()]


READER = Chat.reader(_is_own, _folders, r"/chats/.*\.jsonl?$")
