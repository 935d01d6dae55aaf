"""Any table's row as a person reads it: its conversations, its patches and its other fields."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sediment_assets.browse.messages import Message, Piece, Use, as_text, read
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.codec import Row

CHATS: dict[str, Use | None] = {
    "prompt": "context",
    "completion": "trained",
    "chosen": "trained",
    "rejected": "to avoid",
    "messages": "trained",
    "input_messages": None,
    "output_messages": None,
}
STATEMENTS = ("statement", "problem_statement")
PATCHES = ("patch", "reference_patch", "recovery_diff", "test_patch")
_UNREAD = {"marks", "responses_create_params", "org_id", "provenance", "content_hash"}
_UNREAD |= {"recipe_id", "recipe_version", "schema_id", "schema_version"}
"""What repeats the conversation, or tells a reader nothing of the row."""


class Section(NamedTuple):
    title: str
    messages: list[Message]


class Reading(NamedTuple):
    sections: list[Section]
    fields: dict[str, str]


def _is_chat(value: Any) -> bool:
    """A user's table may have a column of the same name for something else."""
    return isinstance(value, list) and all(
        item.startswith('{"role"') if isinstance(item, str) else isinstance(item, dict) and "role" in item
        for item in value
    )


def _segment(turns: list[Row]) -> list[Message]:
    """Each answer is among the next turn's new messages. Of the last, a rollout keeps only the tool calls or text."""
    said = [{"type": "text", "content": last["completion"]} for last in turns[-1:]]
    ending = [{"role": "assistant", "parts": last["tool_calls"] or said} for last in turns[-1:]]
    return [*(read(message) for turn in turns for message in turn["new_messages"]), *map(read, ending)]


def _sections(name: str, value: Any, row: Row) -> list[Section] | None:
    if name in CHATS and _is_chat(value):
        use = "to avoid" if name == "completion" and row.get("label") is False else CHATS[name]
        if name == "completion" and "attribution_sources" in (
            row.get("metadata") or ()
        ):  # a patch in an answer's place
            patches = (Piece("diff", piece.text) for message in value for piece in read(message).pieces)
            return [Section(name, [Message("assistant", list(patches), use)])]
        return [Section(name, [read(message, use) for message in value])]
    if name in (*STATEMENTS, *PATCHES) and isinstance(value, str):
        return [Section(name, [Message("", [Piece("diff" if name in PATCHES else "text", without(value, secrets))])])]
    match name, value:
        case ("turns", [{"new_messages": _}, *_] as turns) | ("response", {"turns": turns}):
            return [Section("turns", _segment(turns))]
        case "segments", [[{"new_messages": _}, *_], *_]:
            return [Section(f"segment {number}", _segment(turns)) for number, turns in enumerate(value)]
    return None


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if name in _UNREAD:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(key if name == "metadata" else f"{name}.{key}", inner)
    elif name == "tools" and value:
        yield name, f"{len(value)} definitions"
    elif isinstance(value, list) and value:
        yield name, "\n".join(map(as_text, value))
    elif value not in (None, []):
        yield name, str(value) if isinstance(value, datetime) else as_text(value)


def reading_of(row: Row) -> Reading:
    """The row is as its Delta table holds it, or as its line of JSON."""
    reading = Reading([], {})
    for name, value in row.items():
        if (sections := _sections(name, value, row)) is None:
            reading.fields.update((key, without(text, secrets)) for key, text in _fields(name, value))
        reading.sections.extend(sections or ())
    return reading
