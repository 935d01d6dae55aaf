"""The lines of a transcript, parsed and checked."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sediment_assets.sources.json_text import NotJson, values
from sediment_assets.sources.objects import unparsed
from sediment_assets.sources.records import MAX_DEPTH, Ignored, Line, Source, Unreadable

HARNESS = "claude-code"
TURNS = ("user", "assistant")
LINKED = ("system", "attachment", "progress")
BOOKKEEPING = (
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "bridge-session",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "summary",
    "tag",
)

Id = Annotated[str, Meta(pattern=r"\A[^\s\0\ud800-\udfff]+\Z")]


class Block(Struct):
    """A content block of any type."""

    type: str
    text: str = ""
    thinking: str = ""
    id: Id | None = None
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: Id | None = None
    content: "str | list[Block] | dict[str, Any] | None" = None
    is_error: bool | None = None

    def __post_init__(self) -> None:
        if self.type == "tool_use" and not self.id:
            raise ValueError("a tool call needs an `id`")
        if self.type == "tool_result" and not self.tool_use_id:
            raise ValueError("a tool result needs a `tool_use_id`")


class Usage(Struct):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None


class Message(Struct):
    content: str | list[Block]
    id: Id | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Usage | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content


class Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: str | list[Block] | None = None
    command_mode: str | None = None


class Change(Struct, rename="camel"):
    """What the client recorded of an applied edit. Other tools put what they like here."""

    user_modified: Any = None
    structured_patch: Any = None


class Entry(Struct, rename="camel", kw_only=True):
    """Any line. One with a `uuid` has a place in the tree, even if it says nothing."""

    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    permission_mode: str | None = None
    attachment: Attachment | None = None

    @property
    def thread(self) -> str | None:
        """None for the main conversation. Early subagents have no id."""
        return (self.agent_id or "") if self.is_sidechain else None


class Turn(Entry, rename="camel", kw_only=True):
    """A `user` or `assistant` line."""

    type: Literal["user", "assistant"]
    uuid: str
    session_id: Id
    timestamp: Annotated[datetime, Meta(tz=True)]
    message: Message
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    tool_use_result: Change | str | list[Any] | float | bool | None = None

    def __post_init__(self) -> None:
        if self.from_model and not self.message.id:
            raise ValueError("a response needs a `message.id`")
        # Refused here, deep arguments cost one line. Later they would cost every call that replays them.
        for block in self.message.blocks:
            if block.input and _deeper_than(MAX_DEPTH, block.input):
                raise RecursionError

    @property
    def from_model(self) -> bool:
        return self.type == "assistant" and self.message.model != "<synthetic>" and not self.is_api_error_message


_TURN = msgspec.json.Decoder(Turn)


def _deeper_than(levels: int, value: dict[str, Any] | list[Any]) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(levels - 1, item) for item in items if type(item) in (dict, list))


def _entry(value: Any, line: Line) -> Entry | Unreadable:
    try:
        is_turn = isinstance(value, dict) and value.get("type") in TURNS
        return msgspec.convert(value, Turn if is_turn else Entry)
    except ValueError as error:
        return Unreadable("invalid_record", f"not a Claude Code record: {error}", line)


def entries_of(line: Line, settled: bool) -> Iterable[Entry | Unreadable | Ignored]:
    try:
        return (_TURN.decode(line.text),)  # most lines, and it skips what no fact needs
    except (ValueError, RecursionError):
        return _other_entries(line, settled)


def _other_entries(line: Line, settled: bool) -> Iterator[Entry | Unreadable | Ignored]:
    try:
        for value in values(line.text):
            yield _entry(value, line)
    except (NotJson, RecursionError) as error:
        yield unparsed(error, line, HARNESS, settled)


def recognises(head: list[dict[str, Any]]) -> bool:
    """Whether a file that opens with these objects is a Claude Code transcript."""
    if turns := [record for record in head if record.get("type") in TURNS]:
        messages = (turn.get("message") for turn in turns if {"uuid", "sessionId"} <= turn.keys())
        return any(isinstance(message, dict) and "content" in message for message in messages)
    return any(
        (record.get("type") in BOOKKEEPING and record.keys() & {"sessionId", "leafUuid", "messageId"})
        or (record.get("type") in LINKED and {"parentUuid", "isSidechain"} <= record.keys())
        for record in head
    )


def workplaces(source: Source) -> Iterator[str]:
    """Each folder that the session worked in, once. The file is read only as far as the caller asks."""
    seen = set()
    for line in source.lines:
        for entry in entries_of(line, source.settled) if isinstance(line, Line) else ():
            if isinstance(entry, Turn) and entry.cwd and entry.cwd not in seen:
                seen.add(entry.cwd)
                yield entry.cwd
