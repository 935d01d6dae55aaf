"""Chat messages from conversations as they really are, where the strict mapping would give up."""

import json
from itertools import groupby
from typing import Any

from sediment_assets.chat.faults import SURROGATE
from sediment_assets.chat.quiet import quiet
from sediment_assets.chat.strict import Mapper, ToolNames, Unmappable, tool_result
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.vocabulary import as_note

ORPHAN = "[result of an earlier tool call]\n"


def _paragraphs(parts: list[Row], kind: str) -> str:
    return "\n\n".join(part["content"] for part in parts if part["type"] == kind and part["content"])


def _assistant(parts: list[Row], names: ToolNames) -> list[Row]:
    """A chat message has one place for each kind of part, so text that follows a tool call joins the text before."""
    tools = [part for part in parts if part["type"] == "tool_call"]
    names.update({tool["id"]: tool["name"] for tool in tools})
    said = {
        "thinking": _paragraphs(parts, "reasoning"),
        "content": _paragraphs(parts, "text"),
        "tool_calls": [
            {"id": tool["id"], "type": "function", "function": {"name": tool["name"], "arguments": tool["arguments"]}}
            for tool in tools
        ],
    }
    return [{"role": "assistant"} | {key: value for key, value in said.items() if value}] if any(said.values()) else []


def _result(part: Row, names: ToolNames) -> Row:
    """Chat templates refuse a result without its call, so the user passes that one on."""
    if part["id"] in names:
        return tool_result(part, names)
    return {"role": "user", "content": ORPHAN + tool_result(part, {part["id"]: ""})["content"]}


class LenientMapper(Mapper):
    """Leaves out noise and empty messages, and replaces the half characters that are left where text was cut short."""

    @staticmethod
    def parse(text: str) -> Any:
        value = Mapper.parse(text)
        return json.loads(SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))) if "\\ud" in text else value

    def convert(self, message: Row, names: ToolNames) -> list[Row]:
        role, chat = "user" if message["role"] == "tool" else message["role"], []
        for are_results, run in groupby(quiet(message)["parts"], lambda part: part["type"] == "tool_call_response"):
            if are_results:
                chat += [_result(part, names) for part in run]
            elif role == "assistant":
                chat += _assistant(list(run), names)
            elif role not in ("developer", "system", "user"):
                raise Unmappable("unsupported_message_role")
            elif text := _paragraphs(list(run), "text"):
                chat.append({"role": role, "content": text})
        return chat

    def spare(self, message: Row) -> list[Row]:
        noise = _paragraphs(message["parts"], "text") if message["role"] == "user" else ""
        return [{"role": "user", "content": as_note(noise)}] if noise else []


def mapper_for(declared: type[Mapper], upstream: bool) -> type[Mapper]:
    """A table that declares the strict mapping has it under Sediment 0.6.1's rules alone."""
    return declared if upstream else LenientMapper
