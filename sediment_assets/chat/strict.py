"""From captured messages to the chat messages that trainers read."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from sediment_assets.chat.faults import first_fault, may_be_faulty
from sediment_assets.facts.messages import Messages
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.json_text import parse
from sediment_assets.shapes.text import canonical

ToolNames = dict[str, str]
REMEMBERED_BYTES = 96 * 2**20
CHAT_BYTES = 800  # about what a converted message costs in memory beside its text
_ASKING = ('{"role": "user"', '{"role": "tool"')
_ASSISTANT_ORDER = {"reasoning": 0, "text": 1, "tool_call": 2}


class Unmappable(Exception):
    """A call has no faithful chat form. The argument is the reason."""


def _joined(parts: Iterable[Row]) -> str:
    return "".join(part["content"] for part in parts)


def tool_result(part: Row, names: ToolNames) -> Row:
    if part["id"] not in names:
        raise Unmappable("unresolved_tool_call")
    if fault := first_fault(result := part["result"], free=True):
        raise Unmappable(fault)
    content = result if isinstance(result, str) else canonical(result, ascii_only=False)
    return {"role": "tool", "name": names[part["id"]], "tool_call_id": part["id"], "content": content}


def _results(role: str, parts: list[Row], names: ToolNames) -> Iterator[Row]:
    if role not in ("tool", "user"):
        raise Unmappable("unsupported_role_part")
    for kind, run in groupby(parts, lambda part: part["type"]):
        if kind == "tool_call_response":
            yield from (tool_result(part, names) for part in run)
        elif (kind, role) == ("text", "user"):
            yield {"role": "user", "content": _joined(run)}
        else:
            raise Unmappable("unrepresentable_part_order")


def _assistant(parts: list[Row], names: ToolNames, unique_ids: bool) -> Row:
    message: Row = {"role": "assistant"}
    reached = -1
    for kind, run in groupby(parts, lambda part: part["type"]):
        if _ASSISTANT_ORDER[kind] < reached:
            raise Unmappable("unrepresentable_part_order")
        reached = _ASSISTANT_ORDER[kind]
        if kind != "tool_call":
            message["thinking" if kind == "reasoning" else "content"] = _joined(run)
            continue
        for part in run:
            if unique_ids and part["id"] in names:
                raise Unmappable("duplicate_tool_call_id")
            names[part["id"]] = part["name"]
            function = {"name": part["name"], "arguments": part["arguments"]}
            message.setdefault("tool_calls", []).append({"id": part["id"], "type": "function", "function": function})
    return message


def to_chat(message: Row, names: ToolNames, unique_ids: bool = False) -> list[Row]:
    """One captured message as chat messages. `names` has the tool calls so far, and gains this message's."""
    role, parts = message["role"], message["parts"]
    kinds = {part["type"] for part in parts}
    if not parts:
        raise Unmappable("empty_message")
    if "tool_call_response" in kinds:
        return list(_results(role, parts, names))
    if role == "assistant":
        return [_assistant(parts, names, unique_ids)]
    if role not in ("developer", "system", "user"):
        raise Unmappable("unsupported_message_role")
    if kinds != {"text"}:
        raise Unmappable("unsupported_role_part")
    return [{"role": role, "content": _joined(parts)}]


class Chat(NamedTuple):
    """Chat messages as JSON texts, the first fault in them, and the tool calls that they name."""

    texts: list[str]
    fault: str | None
    names: ToolNames
    spare: Sequence[str] = ()
    """For a message that gives no text: what to show of it if the model would otherwise speak unasked."""


_MAPPERS: WeakKeyDictionary[Messages, dict[type, "Mapper"]] = WeakKeyDictionary()


class Mapper:
    """Maps lists of message hashes. A message is converted once for each way in which its tool ids are known."""

    unique_ids = False
    """Whether to refuse a conversation in which a provider repeats a tool call's id, as Sediment 0.6.1 does."""

    def __init__(self, texts: Mapping[bytes, str]) -> None:
        self._texts, self._size = texts, 0
        self._tool_ids: dict[bytes, list[str]] = {}
        self._chats: dict[tuple[bytes | str | None, ...], Chat] = {}
        self._prompts: dict[bytes, tuple[list[bytes], Chat]] = {}

    @classmethod
    def of(cls, messages: Messages, hashes: pl.Series) -> "Mapper":
        """A mapper for these messages. Tables share most of their prompts, so it takes over the last one's work."""
        mapper, last = cls(messages.texts(hashes)), _MAPPERS.setdefault(messages, {}).get(cls)
        if last and last._size < REMEMBERED_BYTES:
            mapper._size, mapper._tool_ids, mapper._chats = last._size, last._tool_ids, last._chats
        _MAPPERS[messages][cls] = mapper
        return mapper

    @staticmethod
    def parse(text: str) -> Any:
        return parse(text.encode())

    def convert(self, message: Row, names: ToolNames) -> list[Row]:
        return to_chat(message, names, self.unique_ids)

    def spare(self, message: Row) -> list[Row]:
        return []

    def prompt(self, hashes: Iterable[bytes]) -> Chat:
        known, chat = self._continued(hashes := list(hashes))
        chat = self._map(hashes[known:], chat, response=False)
        if hashes:
            self._prompts[hashes[-1]] = hashes, chat
        return Chat([*chat.texts, *chat.spare], chat.fault, chat.names)

    def _continued(self, hashes: list[bytes]) -> tuple[int, Chat]:
        """The length and chat form of an earlier prompt that this one begins with, and now takes the place of."""
        for last in filter(self._prompts.__contains__, reversed(hashes)):
            earlier, chat = self._prompts[last]
            if hashes[: len(earlier)] == earlier:
                del self._prompts[last]
                return len(earlier), chat
        return 0, Chat([], None, {})

    def completion(self, hashes: Iterable[bytes], prompt: Chat) -> Chat:
        chat = self._map(hashes, Chat([], None, prompt.names), response=True)
        if not chat.texts:
            raise Unmappable("completionless")
        return chat

    def _map(self, hashes: Iterable[bytes], before: Chat, *, response: bool) -> Chat:
        texts, fault, names, spare = before.texts.copy(), before.fault, before.names.copy(), before.spare
        for digest in hashes:
            ids = self._tool_ids.get(digest)
            chat = None if ids is None or response else self._chats.get((digest, *map(names.get, ids)))
            chat = chat or self._convert(digest, names, response)
            if chat.spare and not (texts and texts[-1].startswith(_ASKING)):
                spare = chat.spare
            elif spare and chat.texts:
                texts, spare = texts if chat.texts[0].startswith(_ASKING) else [*texts, *spare], ()
            texts += chat.texts
            fault = fault or chat.fault
            names.update(chat.names)
        return Chat(texts, fault, names, spare)

    def _convert(self, digest: bytes, names: ToolNames, response: bool) -> Chat:
        message = self.parse(self._texts[digest])
        if response and message["parts"] and message["role"] != "assistant":
            raise Unmappable("unsupported_completion_role")
        ids = self._tool_ids[digest] = [part["id"] for part in message["parts"] if "id" in part]
        known = {key: names[key] for key in ids if key in names}
        converted = self.convert(message, known)
        texts = list(map(json.dumps, converted))
        spare = () if texts else list(map(json.dumps, self.spare(message)))
        chat = Chat(texts, first_fault(converted) if any(map(may_be_faulty, texts)) else None, known, spare)
        self._chats[digest, *map(names.get, ids)] = chat
        self._size += sum(map(len, texts)) + CHAT_BYTES
        return chat
