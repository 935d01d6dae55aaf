"""Put a row's marks on its assistant messages, as it is written."""

import json

from sediment_assets.shapes.codec import Row
from sediment_assets.sources.vocabulary import quoted_by


def is_assistants(chat_message: str) -> bool:
    return chat_message.startswith('{"role": "assistant"')


def with_marks(chat: list[str], marks: list[Row]) -> list[str]:
    """`replaces` is read from the finished message, so that it is spelled as the rest of the row is."""
    marked = list(chat)
    for place, mark in zip((place for place, text in enumerate(chat) if is_assistants(text)), marks, strict=True):
        message = json.loads(chat[place])
        tools = (call["function"] for call in message.get("tool_calls", ()))
        replaces = [text for tool in tools for text in quoted_by(tool["name"], tool["arguments"])]
        marked[place] = json.dumps(message | mark | {"replaces": replaces})
    return marked
