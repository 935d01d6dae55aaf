"""Messages as providers spell them (OpenAI chat, OpenAI Responses items, Anthropic blocks), made canonical."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

SEALED_REASONING, SEALED_HISTORY, UNKNOWN = "encrypted_omitted", "history_encrypted", "unknown_items_omitted"
_OMITTED = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("document", "file", "input_file"), "document"),
}


class Piece(NamedTuple):
    """Encoded parts of one role, with flags for what they lack."""

    role: str
    parts: list[bytes]
    flags: frozenset[str] = frozenset()


def encode_strings(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate
        return json.dumps(value).encode()


def encode_message(role: str, parts: Iterable[bytes], finish_reason: str | None = None) -> bytes:
    ending = encode_strings(finish_reason)
    return b'{"role": "%b", "parts": [%b], "finish_reason": %b}' % (role.encode(), b", ".join(parts), ending)


def blocks_of(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content is None else [content]


def _shown(block: Any) -> str:
    match block:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{_OMITTED.get(kind, kind)} omitted]"
    return json.dumps(block)


def text_of(content: Any) -> str:
    return "\n".join(map(_shown, blocks_of(content)))


def omitted(content: Any) -> frozenset[str]:
    """For the blocks that are shown as a placeholder."""
    blocks = (
        block for block in blocks_of(content) if isinstance(block, dict) and not block.keys() & {"text", "refusal"}
    )
    kinds = (kind for block in blocks if isinstance(kind := block.get("type"), str))
    others = {"encrypted_content": SEALED_HISTORY}
    return frozenset(f"{_OMITTED[kind]}s_omitted" if kind in _OMITTED else others.get(kind, UNKNOWN) for kind in kinds)


def encode_part(kind: str, **fields: Any) -> list[bytes]:
    if not str(fields.get("id", "unused") or "").strip():
        raise ValueError("a tool call or its result has no id")
    return [] if fields.get("content") == "" else [json.dumps({"type": kind, **fields}).encode()]


def arguments_of(given: Any) -> dict[str, Any]:
    """A tool's arguments as an object. Free text, such as a patch, goes under `input`."""
    with suppress(TypeError, ValueError):
        given = parsed if isinstance(parsed := json.loads(given), dict) else given
    return given if isinstance(given, dict) else {"input": given} if given else {}


def _tool_call(call_id: Any, name: Any, arguments: Any) -> Piece:
    return Piece("assistant", encode_part("tool_call", id=call_id, name=str(name), arguments=arguments_of(arguments)))


def _result(call_id: Any, content: Any) -> Piece:
    return Piece("tool", encode_part("tool_call_response", id=call_id, result=text_of(content)), omitted(content))


def _block(role: str, block: Any) -> Piece:
    match block:
        case {"type": "tool_use"}:
            return _tool_call(block.get("id"), block.get("name"), block.get("input"))
        case {"type": "tool_result"}:
            return _result(block.get("tool_use_id"), block.get("content"))
        case {"type": "redacted_thinking"}:
            return Piece(role, [], frozenset({SEALED_REASONING}))
        case {"type": "thinking"}:
            return Piece(role, encode_part("reasoning", content=text_of(block.get("thinking"))))
        case {"function": dict(call)} | {"custom": dict(call)}:
            return _tool_call(block.get("id"), call.get("name"), call.get("arguments", call.get("input")))
    return Piece(role, encode_part("text", content=_shown(block)), omitted(block))


def _in_runs(pieces: Iterable[Piece], roles: set[str]) -> Iterator[Piece]:
    """The pieces, with those of these roles that stand in a row joined."""
    for role, group in groupby(pieces, lambda piece: piece.role):
        run = list(group)
        parts, flags = [part for piece in run for part in piece.parts], (piece.flags for piece in run)
        yield from [Piece(role, parts, frozenset().union(*flags))] if role in roles else run


def _legacy(message: dict[str, Any]) -> dict[str, Any] | None:
    """A `function_call` has no id, and its result names only the function. So the name stands in for one."""
    match message:
        case {"function_call": {"name": str(name)} as call}:
            return {"id": f"function:{name}", "function": call}
    return None


def _message(role: str, message: dict[str, Any]) -> Iterator[Piece]:
    # LiteLLM gives the text of the thinking blocks again as reasoning_content.
    thinking = message.get("thinking_blocks") or {"type": "thinking", "thinking": message.get("reasoning_content")}
    members = (
        thinking,
        message.get("content") or message.get("refusal"),
        message.get("tool_calls") or _legacy(message),
    )
    pieces = (_block(role, block) for member in members for block in blocks_of(member))
    return _in_runs((piece for piece in pieces if piece.parts or piece.flags), {role, "assistant"} - {"tool"})


def pieces_of(item: Any) -> list[Piece] | None:
    """What a message or a Responses item says; None if it is of an unknown type."""
    match item:
        case {"role": "tool", "tool_call_id": call_id}:
            return [_result(call_id, item.get("content"))]
        case {"role": "function", "name": str(name)}:
            return [_result(f"function:{name}", item.get("content"))]
        case {"type": "additional_tools" | "configuration_update" | "compaction_trigger"}:
            return []
        case {"role": str(role)} if role.isidentifier():
            return list(_message(role, item))
        case {"type": "agent_message"}:
            return list(_message("user", item))
        case {"type": "reasoning"}:
            parts = encode_part("reasoning", content=text_of(item.get("content") or item.get("summary")))
            return [Piece("assistant", parts, frozenset([SEALED_REASONING] if item.get("encrypted_content") else []))]
        case {"type": str(kind), "call_id": str(call_id)} if kind.endswith("_call"):
            given = item.get("arguments") or item.get("input") or item.get("action")
            return [_tool_call(call_id, item.get("name") or kind.removesuffix("_call"), given)]
        case {"type": str(kind)} if kind.endswith("_call"):  # the provider ran it, and no result is recorded
            return [Piece("assistant", [], frozenset({"hosted_tools_omitted"}))]
        case {"type": str(kind)} if kind.endswith("_output"):
            return [_result(item.get("call_id"), item.get("output", json.dumps(item.get("tools"))))]
        case {"type": "compaction" | "compaction_summary"}:
            return [Piece("user", [], frozenset({"compacted", SEALED_HISTORY}))]
    return None


def tools_in(item: Any) -> list[Any]:
    """The tools that a Responses item offers."""
    match item:
        case {"type": "additional_tools", "tools": list(tools)}:
            return tools
    return []


def conversation(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """The pieces as messages: the items that a model wrote in a row are one."""
    return _in_runs(pieces, {"assistant"})


def encoded(pieces: Iterable[Piece]) -> list[bytes]:
    return [encode_message(piece.role, piece.parts) for piece in conversation(pieces) if piece.parts]
