"""Content blocks as canonical messages, each encoded once."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sediment_assets.sources.claude_code.entries import Block, Entry, Message, Turn

CLIENT_TEXT = ("<command-", "<local-command-", "<bash-", "<task-notification>", "<system-reminder>", "[Request interr")
_OMITTED = {"image": "images_omitted", "document": "documents_omitted"}


def _shown(block: Block) -> str:
    return block.text if block.type == "text" else f"[{block.type} omitted]"


def _inner(block: Block) -> list[Block]:
    return block.content if isinstance(block.content, list) else []


def result_text(block: Block) -> str:
    if isinstance(block.content, dict):
        return json.dumps(block.content)
    return block.content if isinstance(block.content, str) else "\n".join(map(_shown, _inner(block)))


def _part(block: Block) -> dict[str, Any] | None:
    match block.type:
        case "tool_use":
            return {"type": "tool_call", "id": block.id, "name": block.name, "arguments": block.input}
        case "tool_result":
            return {"type": "tool_call_response", "id": block.tool_use_id, "result": result_text(block)}
        case "thinking" | "redacted_thinking":
            return {"type": "reasoning", "content": block.thinking} if block.thinking else None
    return {"type": "text", "content": text} if (text := _shown(block)) else None


def encode_parts(blocks: Iterable[Block]) -> list[bytes]:
    return [json.dumps(part).encode() for block in blocks if (part := _part(block))]


def encode_message(role: str, parts: Iterable[bytes], finish_reason: str | None = None) -> bytes:
    ending = json.dumps(finish_reason).encode()
    return b'{"role": "%b", "parts": [%b], "finish_reason": %b}' % (role.encode(), b", ".join(parts), ending)


def omissions(blocks: Iterable[Block]) -> Iterator[str]:
    """Flags for what the model saw and a message cannot hold."""
    for block in blocks:
        yield from (_OMITTED[each.type] for each in (block, *_inner(block)) if each.type in _OMITTED)


@dataclass(frozen=True, slots=True)
class Said:
    """An encoded message, with what it lacks."""

    text: bytes
    flags: frozenset[str]


@dataclass(slots=True)
class Input:
    """What one line tells the model: tool results by call id, then anything else."""

    results: dict[str, Said] = field(default_factory=dict)
    prompt: Said | None = None
    by_person: bool = False


def _said(role: str, blocks: list[Block]) -> Said | None:
    parts = encode_parts(blocks)
    return Said(encode_message(role, parts), frozenset(omissions(blocks))) if parts else None


def input_of(entry: Entry) -> Input:
    if isinstance(entry, Turn) and entry.type == "user":
        blocks, typed = entry.message.blocks, not (entry.is_meta or entry.is_compact_summary)
    elif (attached := entry.attachment) and attached.type == "queued_command" and attached.prompt:
        blocks, typed = Message(attached.prompt).blocks, attached.command_mode in (None, "prompt")
    else:
        return Input()
    rest = [block for block in blocks if block.type != "tool_result"]
    return Input(
        {block.tool_use_id: said for block in blocks if block.tool_use_id and (said := _said("tool", [block]))},
        _said("user", rest),
        # A subagent's "user" is the model that started it.
        typed and entry.thread is None and any(not block.text.lstrip().startswith(CLIENT_TEXT) for block in rest),
    )
