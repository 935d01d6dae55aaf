"""Messages as a person reads them, whether they are as captured or in the form that trainers read."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, Literal, NamedTuple

from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.noise import without_colour
from sediment_assets.sources.vocabulary import command_of, edits_of, own_words, replacement_of

Use = Literal["trained", "to avoid", "context"]
COMPARED_LINES = 2000
"""A longer replacement is shown as all out and all in, since comparing may take the square of that."""


class Piece(NamedTuple):
    kind: Literal["text", "note", "reasoning", "command", "tool", "diff", "result"]
    """A `note` is what a client said in the user's name."""
    text: str
    title: str = ""


class Message(NamedTuple):
    role: str
    pieces: list[Piece]
    use: Use | None = None
    reason: str | None = None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1, default=str)


def _diff(old: str, new: str) -> str:
    before, after = old.strip("\n").splitlines(), new.strip("\n").splitlines()
    if not before or max(len(before), len(after)) > COMPARED_LINES:
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join([*unified_diff(before, after, n=COMPARED_LINES, lineterm="")][3:])


def _tool_call(name: str, arguments: Any) -> Piece:
    if not isinstance(arguments, dict):
        return Piece("tool", as_text(arguments), name)
    if edits := edits_of(name, arguments):
        title = f"{name} {', '.join(edit.path for edit in edits)}"
        if not edits[0].in_patch:
            return Piece("diff", _diff(*replacement_of(arguments)), title)
        patch = command_of(name, arguments) or "\n".join(map(as_text, arguments.values()))
        return Piece("diff", patch, title)
    if command := command_of(name, arguments):
        return Piece("command", command, name)
    return Piece("tool", "\n".join(f"{key}: {as_text(value)}" for key, value in arguments.items()), name)


def _result(value: Any) -> Piece:
    blocks = value if isinstance(value, list) else [value]
    texts = (block.get("text", block) if isinstance(block, dict) else block for block in blocks)
    return Piece("result", without_colour("\n".join(map(as_text, texts))))


def _text(role: str, text: str) -> Iterator[Piece]:
    """What a client wrapped around a person's words is set apart, and none of it is dropped."""
    words = "" if role in ("system", "developer") else own_words(text) if role == "user" else text
    before, found, after = text.partition(words) if words else (text, "", "")
    for piece in (
        Piece("note", before.strip()),
        Piece("text", (found or words).strip("\n")),
        Piece("note", after.strip()),
    ):
        yield from [piece] if piece.text else ()


def _parts(message: Row) -> list[Row]:
    """Those of a chat message, as a captured one has them."""
    if "parts" in message:
        return list(message["parts"])
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "result": message["content"]}]
    texts = [
        {"type": kind, "content": message.get(key)} for kind, key in (("reasoning", "thinking"), ("text", "content"))
    ]
    return texts + [{"type": "tool_call"} | call["function"] for call in message.get("tool_calls") or ()]


def _pieces(message: Row) -> Iterator[Piece]:
    for part in _parts(message):
        if part["type"] == "tool_call":
            arguments = part.get("arguments", {})  # a table holds them as JSON text
            yield _tool_call(part["name"], json.loads(arguments) if isinstance(arguments, str) else arguments)
        elif part["type"] == "tool_call_response":
            yield _result(part["result"])
        elif part["content"] and part["type"] == "reasoning":
            yield Piece("reasoning", part["content"])
        elif part["content"]:
            yield from _text(message["role"], without_colour(as_text(part["content"])))


def read(message: Row | str, use: Use | None = None) -> Message:
    """`use` is that of an assistant's message that has no mark of its own. Secrets are left out."""
    said = json.loads(without(message if isinstance(message, str) else json.dumps(message), secrets))
    pieces = list(_pieces(said))
    if "train" in said:
        use = "trained" if said["train"] else "context"
    role = "tool" if pieces and all(piece.kind == "result" for piece in pieces) else said["role"]
    return Message(role, pieces, use if role == "assistant" else None, said.get("reason"))
