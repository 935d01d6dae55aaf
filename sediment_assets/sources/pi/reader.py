"""A session is a tree of entries, and a call's prompt is the path to it from the last compaction."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct, convert

from sediment_assets.facts.records import Line, Source
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.codex.vocabulary import added_lines
from sediment_assets.sources.dialogue.transcript import Transcript
from sediment_assets.sources.dialogue.turns import Name, Objects, Response, Said, Time, Turn, Usage, awaiting, counted
from sediment_assets.sources.pi.dialect import BRANCHED, COMPACTED, NO_RESULT, REFUSED
from sediment_assets.sources.reader import Touch, Workplace
from sediment_assets.sources.wire import SEALED_REASONING, UNKNOWN, blocks_of, text_of

_BOOKKEEPING = ("model_change", "thinking_level_change", "usage", "custom", "label", "session_info")
_SENT_OF_TOOL = ("name", "description", "parameters")
_DIFF_NUMBER = re.compile(r"(?m)^([-+]) *\d+ ?")


class _Tokens(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class _System(Struct, rename="camel"):
    """The system prompt and the tools, or a change to them."""

    content: Any = None
    sections: dict[str, str | None] = {}
    tools_added: Objects = []
    tools_removed: Objects = []

    def then(self, change: "_System") -> "_System":
        gone = [tool["name"] for tool in change.tools_removed + change.tools_added]
        tools = [tool for tool in self.tools_added if tool["name"] not in gone]
        tools += [{key: tool[key] for key in _SENT_OF_TOOL if key in tool} for tool in change.tools_added]
        content = "\n\n".join(filter(None, map(text_of, (self.content, change.content))))
        return _System(content, self.sections | change.sections, tools)

    @property
    def said(self) -> Said:
        return Said("system", ["\n\n".join(filter(None, [text_of(self.content), *self.sections.values()]))])


@dataclass
class _Path:
    """What the model would be sent after an entry."""

    turns: list[Turn]
    system: _System
    opening: Said
    """The system prompt, as a message."""


class Session(Transcript):
    agent = "pi"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._root = self._last = _Path([], _System(), Said("system", []))
        self._paths: dict[str, _Path] = {}
        self._added: dict[str, Turn] = {}
        self._forked_at: datetime | None = None
        self._parent = PureWindowsPath()

    def workplaces(self) -> Iterator[Workplace | Touch]:
        """A fork of another project's session holds its turns, and names only the folder of its transcripts."""
        yield from super().workplaces()
        if self.copies and self._parent.parent.name != PureWindowsPath(self.source.name).parent.name:
            yield Workplace(self.place.session_id, self._parent.parent.as_posix())

    def take(self, record: dict[str, Any], line: Line) -> str | None:
        time, kind = convert(record["timestamp"], Time), record["type"]
        if kind == "session":
            self.place = Workplace(convert(record["id"], Name), convert(record.get("cwd", ""), str))
            self._parent = PureWindowsPath(convert(record.get("parentSession") or "", str))
            self._forked_at = time if self._parent.name else None
            return None
        name = convert(record.get("id", ""), str)
        before = self._root if record.get("parentId", "") is None else self._paths.get(record.get("parentId", ""))
        before = before or self._last  # the first version has no tree
        self._last = self._paths[name] = path = _Path(before.turns, before.system, before.opening)
        turn: Turn | None = None
        match record:
            case {"type": "message", "message": {"role": "system"} as change}:
                path.system = path.system.then(convert(change, _System))
                path.opening = path.system.said
                path.opening.flags |= {"tools_updated"} if before.system.tools_added else set()
            case {"type": "message", "message": {"role": "assistant", "stopReason": "error" | "aborted"}}:
                return "response that failed or was stopped"
            case {"type": "message", "message": {"role": "assistant"} as message}:
                turn = self._response(name, message, time, line)
            case {"type": "message", "message": {"role": "toolResult"} as message}:
                _answer(path.turns, message, time)
            case {"type": "message", "message": {"role": "user"} as message}:
                turn = Said("user", blocks_of(message["content"]), by_person=True)
            case {"type": "message", "message": {"role": "bashExecution"} as message}:
                turn = None if message.get("excludeFromContext") else Said("user", [_ran(message)])
            case {"type": "custom_message", "content": content} | {
                "message": {"role": "custom" | "hookMessage", "content": content}
            }:
                turn = Said("user", blocks_of(content))
            case {"type": "branch_summary"}:
                turn = Said("user", [f"{BRANCHED}\n\n<summary>\n{record['summary']}</summary>"])
            case {"type": "compaction"}:
                summary = f"{COMPACTED}\n\n<summary>\n{record['summary']}\n</summary>"
                dropped = set(self._paths.get(record.get("firstKeptEntryId", name), path).turns)
                first = self._added.get(record.get("firstKeptEntryId", name))
                kept = [each for each in path.turns if each is first or each not in dropped]
                path.turns = [Said("user", [summary], {"compacted"}), *(each for each in kept if not _is_summary(each))]
            case {"type": "context_edit"}:
                target = self._added.get(record["targetId"])
                path.turns = [each for each in path.turns if each is not target or record.get("replacement")]
                turn = Said("user", [], {"microcompacted"}) if record.get("replacement") else None
            case _ if kind not in _BOOKKEEPING:
                path.turns = [*path.turns, Said("user", [], {UNKNOWN})]
                return f"message role {record['message']['role']}" if kind == "message" else f"record type {kind}"
        if turn:
            self._added[name], path.turns = turn, [*path.turns, turn]
        return None

    def _response(self, name: str, message: dict[str, Any], time: datetime, line: Line) -> Response:
        path, tokens = self._last, counted(message.get("usage"), _Tokens)
        response = Response(
            fingerprint(self.require_session(), name, time.timestamp()),
            time,
            line,
            [path.opening, *path.turns],
            model=message.get("model"),
            provider=message.get("provider"),
            provider_id=message.get("responseId"),
            usage=Usage(
                tokens.input + tokens.cache_read + tokens.cache_write,
                tokens.output,
                tokens.cache_read,
                tokens.cache_write,
            ),
            finish_reason=message.get("stopReason"),
            tools=path.system.tools_added,
        )
        for block in convert(message["content"], Objects):
            match block["type"]:
                case "text":
                    response.say(block["text"])
                case "thinking":
                    response.say(not block.get("redacted") and block["thinking"], "reasoning")
                    sealed = block.get("redacted") or "encrypted_content" in str(block.get("thinkingSignature"))
                    response.flags |= {SEALED_REASONING} if sealed else set()
                case "toolCall":
                    response.call(block["id"], block["name"], block.get("arguments"))
                case _:
                    response.flags.add(UNKNOWN)
        (self.copies if self._forked_at and time <= self._forked_at else self.responses).append(response)
        return response

    def finish(self) -> None:
        """A tool call without a result is answered by the client, unless the file has lost that result."""
        if not any("history_missing" in response.prompt_flags for response in self.responses):
            for use in (use for each in self.copies + self.responses[:-1] for use in each.uses if use.result is None):
                use.result = NO_RESULT


def _is_summary(turn: Turn) -> bool:
    return "compacted" in turn.flags


def _answer(turns: list[Turn], message: dict[str, Any], time: datetime) -> None:
    if not (use := awaiting(turns, message["toolCallId"])):
        return
    use.result, use.ended_at, text = blocks_of(message["content"]), time, text_of(message["content"])
    if convert(message.get("isError", False), bool):
        use.verdict = "refused" if REFUSED.match(text) else None
        return
    use.verdict = "applied"
    use.exit_code = 0 if use.tool in ("bash", "powershell") else None
    match message.get("details"):
        case {"diff": str(diff)} if lines := added_lines(_DIFF_NUMBER.sub(r"\1", diff)):
            use.details["added_lines"] = lines


def _ran(message: dict[str, Any]) -> str:
    """A command that the person ran."""
    output = f"```\n{message['output']}\n```" if message.get("output") else "(no output)"
    code = f"\n\nCommand exited with code {message['exitCode']}" if message.get("exitCode") else ""
    return f"Ran `{message['command']}`\n{output}{code}"


def _is_own(record: dict[str, Any]) -> bool:
    if record.get("type") == "session":
        return record.keys() >= {"id", "timestamp", "cwd"}
    return record.get("type") == "message" and record.keys() >= {"id", "parentId", "timestamp", "message"}


def _folders() -> list[Path]:
    home = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return [Path(os.environ.get("PI_CODING_AGENT_SESSION_DIR") or Path(home, "sessions")).expanduser()]


READER = Session.reader(_is_own, _folders, r"\.jsonl$")
