"""Captured messages without a client's noise. What the model wrote is never changed."""

from collections.abc import Callable
from typing import Any

from sediment_assets.shapes.codec import Row
from sediment_assets.sources.noise import without_colour
from sediment_assets.sources.vocabulary import result_without_noise, without_noise

Change = Callable[[str], str]


def _within(value: Any, change: Change) -> Any:
    if isinstance(value, dict):
        return {key: _within(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_within(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _changed(message: Row, text: Change, result: Change) -> Row:
    parts = []
    for part in message["parts"]:
        if part["type"] == "tool_call_response":
            parts.append(part | {"result": _within(part["result"], result)})
        elif part["type"] != "text" or message["role"] == "assistant" or not part["content"]:
            parts.append(part)
        elif content := text(part["content"]):
            parts.append(part | {"content": content})
    return message | {"parts": parts}


def quiet(message: Row) -> Row:
    """It has no parts if all were noise. A tool's result always stays, since its call needs an answer."""
    return _changed(message, without_noise, result_without_noise)


def colourless(message: Row) -> Row:
    return _changed(message, without_colour, without_colour)
