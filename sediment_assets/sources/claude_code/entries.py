"""The lines of a transcript, parsed and checked."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sediment_assets.facts.records import MAX_DEPTH, Ignored, Line, Source, Unreadable
from sediment_assets.shapes.json_text import NotJson, values
from sediment_assets.sources.json_objects import unparsed

HARNESS = "claude-code"
TURNS = ("user", "assistant")
LINKED = ("system", "attachment", "progress")
RECORDED = ("api-request", "api-request-blob", "api-request-shape")
BOOKKEEPING = (
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request-route",
    "atis-latch",
    "bridge-session",
    "call-started",
    "cost-state",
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
    "tools-used",
    "worktree-state",
)

Id = Annotated[str, Meta(pattern=r"\A[^\s\0\ud800-\udfff]+\Z")]


class Block(Struct):
    """A content block of any type."""

    type: str
    text: str = ""
    thinking: str = ""
    tool_name: str = ""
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

    @property
    def sent(self) -> int:
        return sum(filter(None, (self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens)))


class Message(Struct):
    content: str | list[Block]
    role: Literal["user", "assistant", "system"] = "user"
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


class Permission(Struct, rename="camel"):
    """Who let a tool run, or did not."""

    decision: str | None = None
    source: str | None = None
    reason_type: str | None = None

    @property
    def by_person(self) -> bool:
        """A rule that a person added in the session has that person's `source` too."""
        return (self.source or "").startswith("user_") and self.reason_type not in ("rule", "mode", "hook")


class Kept(Struct, rename="camel"):
    """The turns that a compaction keeps, by their ends or one by one, and the line that they then follow."""

    anchor_uuid: str | None = None
    head_uuid: str | None = None
    tail_uuid: str | None = None
    uuids: list[str] = []


class Compaction(Struct, rename="camel"):
    preserved_segment: Kept | None = None
    preserved_messages: Kept | None = None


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
    rendered: list[Message] | None = None
    rendered_role: Literal["user", "system"] = "user"
    compact_metadata: Compaction | None = None
    preserved_messages: Kept | None = None

    @property
    def kept(self) -> Kept | None:
        compaction = self.compact_metadata or Compaction()
        return self.preserved_messages or compaction.preserved_messages or compaction.preserved_segment

    @property
    def thread(self) -> str | None:
        """None for the main conversation. Early subagents have no id."""
        return (self.agent_id or "") if self.is_sidechain else None


class Frame(Struct):
    system: str | list[Block] | None = None
    tools: list[Any] | None = None


class Recorded(Entry, rename="camel", kw_only=True):
    """A request, or a message or the system prompt and tools of requests."""

    id: str | None = None
    base: str | None = None
    keep: Annotated[int, Meta(ge=0)] = 0
    tail: list[str] = []
    hash: str | None = None
    message: Message | None = None
    shape_hash: str | None = None
    shape: Frame | None = None

    def __post_init__(self) -> None:
        _check_depth(self.message.blocks if self.message else [])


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
    request_id: str | None = None
    request_ref: str | None = None
    request_session_id: Id | None = None
    permission_decision: Permission | None = None
    tool_denial_kind: str | None = None
    tool_denial_by_person: bool | None = None
    holds_persons_words: bool | None = None
    tool_use_result: Change | str | list[Any] | float | bool | None = None

    def __post_init__(self) -> None:
        if self.from_model and not self.message.id:
            raise ValueError("a response needs a `message.id`")
        _check_depth(self.message.blocks)

    @property
    def request(self) -> str | None:
        return self.request_ref or self.request_id

    @property
    def own_session_id(self) -> str:
        """A fork's copy of a response may name the session that asked for it."""
        return self.request_session_id or self.session_id

    @property
    def from_model(self) -> bool:
        return self.type == "assistant" and self.message.model != "<synthetic>" and not self.is_api_error_message


_TURN = msgspec.json.Decoder(Turn)


def _deeper_than(levels: int, value: dict[str, Any] | list[Any]) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(levels - 1, item) for item in items if type(item) in (dict, list))


def _check_depth(blocks: list[Block]) -> None:
    """Refused here, deep arguments cost one line. Later they would cost every call that replays them."""
    if any(block.input and _deeper_than(MAX_DEPTH, block.input) for block in blocks):
        raise RecursionError


def _entry(value: Any, line: Line) -> Entry | Unreadable:
    try:
        kind = value.get("type") if isinstance(value, dict) else None
        return msgspec.convert(value, Turn if kind in TURNS else Recorded if kind in RECORDED else Entry)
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


def recognises(source: Source) -> bool:
    if turns := [record for record in source.head if record.get("type") in TURNS]:
        messages = (turn.get("message") for turn in turns if {"uuid", "sessionId"} <= turn.keys())
        return any(isinstance(message, dict) and "content" in message for message in messages)
    return any(
        (record.get("type") in BOOKKEEPING + RECORDED and record.keys() & {"sessionId", "leafUuid", "messageId"})
        or (record.get("type") in LINKED and {"parentUuid", "isSidechain"} <= record.keys())
        for record in source.head
    )
