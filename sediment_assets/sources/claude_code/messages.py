"""Content blocks as canonical messages, each encoded once."""

import json
from collections.abc import Iterable
from itertools import groupby

import msgspec

from sediment_assets.sources.claude_code.entries import Block, Entry, Message, Turn
from sediment_assets.sources.claude_code.vocabulary import NOTICES
from sediment_assets.sources.wire import encode_message, encode_strings

_OMITTED = {"image": "images_omitted", "document": "documents_omitted", "redacted_thinking": "encrypted_omitted"}
_HELD = ("text", "thinking", "tool_use", "tool_result", "tool_reference")


def _shown(block: Block) -> str:
    if block.type == "tool_reference":  # how a search for tools answers; the request then defines the tool
        return json.dumps({"type": block.type, "tool_name": block.tool_name})
    return block.text if block.type == "text" else f"[{block.type} omitted]"


def _inner(block: Block) -> list[Block]:
    return block.content if isinstance(block.content, list) else []


def result_text(block: Block) -> str:
    if isinstance(block.content, dict):
        return json.dumps(block.content)
    return block.content if isinstance(block.content, str) else "\n".join(map(_shown, _inner(block)))


def _part(block: Block) -> bytes | None:
    match block.type:
        case "tool_use":
            call = {"type": "tool_call", "id": block.id, "name": block.name, "arguments": block.input}
            return json.dumps(call).encode()  # msgspec would write NaN as null
        case "tool_result":
            return encode_strings({"type": "tool_call_response", "id": block.tool_use_id, "result": result_text(block)})
        case "thinking" | "redacted_thinking":
            return encode_strings({"type": "reasoning", "content": block.thinking}) if block.thinking else None
    return encode_strings({"type": "text", "content": text}) if (text := _shown(block)) else None


def encode_parts(blocks: Iterable[Block]) -> list[bytes]:
    return list(filter(None, map(_part, blocks)))


def omissions(blocks: list[Block]) -> frozenset[str]:
    """Flags for what the model saw and a message cannot hold. Reasoning without text was sent encrypted."""
    every = (each for block in blocks for each in (block, *_inner(block)))
    types = {"redacted_thinking" if each.type == "thinking" and not each.thinking else each.type for each in every}
    return frozenset(_OMITTED.get(kind, "unknown_items_omitted") for kind in types.difference(_HELD))


class Said(msgspec.Struct, frozen=True):
    """An encoded message, with what it lacks."""

    text: bytes
    flags: frozenset[str]


def sayings(role: str, blocks: list[Block]) -> list[Said]:
    """A message as the API takes it. Each tool result becomes a message of its own."""
    runs: list[tuple[str, list[Block]]] = []
    for are_results, group in groupby(blocks, lambda block: block.type == "tool_result"):
        run = list(group)
        runs += [("tool", [block]) for block in run] if are_results else [(role, run)]
    encoded = ((author, encode_parts(run), omissions(run)) for author, run in runs)
    return [Said(encode_message(author, parts), flags) for author, parts, flags in encoded if parts]


class Input(msgspec.Struct, frozen=True):
    """What one line tells the model, beside tool results."""

    prompts: list[Said] = []
    by_person: bool = False


def input_of(entry: Entry) -> Input:
    if isinstance(entry, Turn) and entry.type == "user":
        blocks, typed = entry.message.blocks, not (entry.is_meta or entry.is_compact_summary)
    elif (attached := entry.attachment) and attached.type == "queued_command" and attached.prompt:
        blocks, typed = Message(attached.prompt).blocks, attached.command_mode in (None, "prompt")
    else:
        blocks, typed = [], False
    rest = [block for block in blocks if block.type != "tool_result"]
    typed = typed and entry.thread is None  # a subagent's "user" is the model that started it
    by_person = typed and any(not block.text.lstrip().startswith(NOTICES) for block in rest)
    rendered = [block for message in entry.rendered or () for block in message.blocks]
    return Input(sayings(entry.rendered_role, rendered or rest), by_person)
