"""The requests that recent versions record, put together again.

A request keeps the first messages of its `base` and adds a `tail` of hashes. A message is spelled out, as a blob, only
if the transcript's turns do not give it; so it is either a blob, or a run of turns of one role with that SHA-256.
"""

import hashlib
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from sediment_assets.facts.records import Line
from sediment_assets.shapes.json_text import values
from sediment_assets.shapes.text import canonical
from sediment_assets.sources.claude_code.entries import Block, Message, Recorded
from sediment_assets.sources.claude_code.messages import Said, sayings
from sediment_assets.sources.requests import Tools

RUN_TURNS = 64


class Shape(NamedTuple):
    system: list[Said]
    tools: Tools | None


class _Turn(NamedTuple):
    uuid: str
    line: Line
    thread: str | None
    response: object | None


def _spelled(value: Any) -> str:
    """JSON as the client hashes it: with sorted keys, no spaces, and JavaScript's numerals."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{_spelled(key)}:{_spelled(value[key])}' for key in sorted(value))}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    return str(Decimal(repr(value))).lower() if isinstance(value, float) else canonical(value, ascii_only=False)


def _digest(role: str, content: list[Any]) -> str:
    return hashlib.sha256(_spelled({"role": role, "content": content}).encode(errors="backslashreplace")).hexdigest()


def _content(turn: _Turn) -> list[Any]:
    entry = next(
        value for value in values(turn.line.text) if isinstance(value, dict) and value.get("uuid") == turn.uuid
    )
    return [{"type": "text", "text": content}] if isinstance(content := entry["message"]["content"], str) else content


def _runs(turns: list[_Turn]) -> Iterator[tuple[str, list[Any]]]:
    """What the client may have sent as one message: a response, the results between two, or a prompt's turns."""
    responses: dict[object, list[Any]] = {}
    heard: list[list[Any]] = []
    for turn in turns:
        if turn.response is None:
            heard.append(_content(turn))
            continue
        if turn.response not in responses:
            responses[turn.response] = []
            yield from _user_runs(heard)
            heard = []
        responses[turn.response] += _content(turn)
    yield from _user_runs(heard)
    yield from (("assistant", content) for content in responses.values())


def _user_runs(heard: list[list[Any]]) -> Iterator[tuple[str, list[Any]]]:
    """A turn that was rewound or interrupted stays in the file, so any start or end of the turns may be the message."""
    cuts = range(1, len(heard) if len(heard) <= RUN_TURNS else 0)
    for run in (heard, *([turn] for turn in heard), *(part for cut in cuts for part in (heard[:cut], heard[cut:]))):
        yield "user", [block for content in run for block in content]


class Requests:
    """Takes a whole file before it is asked, since the client does not write in the order of events."""

    def __init__(self) -> None:
        self._shapes: dict[str | None, Shape] = {}
        self._requests: dict[str | None, Recorded] = {}
        self._hashes: dict[str | None, list[str] | None] = {}
        self._messages: dict[str | None, list[Said]] = {}
        self._turns: list[_Turn] = []

    def add_turn(self, uuid: str, line: Line, thread: str | None, response: object | None) -> None:
        self._turns.append(_Turn(uuid, line, thread, response))

    def add(self, entry: Recorded) -> None:
        if entry.shape:
            tools = Tools.of(entry.shape.tools) if entry.shape.tools else None
            self._shapes[entry.shape_hash] = Shape(sayings("system", Message(entry.shape.system or []).blocks), tools)
        elif entry.message:
            self._messages[entry.hash] = sayings(entry.message.role, entry.message.blocks)
        elif entry.id:
            kept = (self._hashes.get(entry.base) or [])[: entry.keep]
            self._requests[entry.id] = entry
            self._hashes[entry.id] = kept + entry.tail if len(kept) == entry.keep else None

    @cached_property
    def _complete(self) -> dict[str | None, list[Said]]:
        wanted = {digest for entry in self._requests.values() for digest in entry.tail} - self._messages.keys()
        for _, turns in groupby(sorted(self._turns, key=lambda turn: turn.thread or ""), lambda turn: turn.thread):
            for role, content in _runs(list(turns)):
                if (digest := _digest(role, content)) in wanted:
                    self._messages[digest] = sayings(role, msgspec.convert(content, list[Block]))
        return self._messages

    def shape(self, request_id: str | None) -> Shape | None:
        return self._shapes.get(entry.shape_hash) if (entry := self._requests.get(request_id)) else None

    def messages(self, request_id: str | None) -> list[Said] | None:
        """None unless every one of them is in the file."""
        hashes = self._hashes.get(request_id)
        if not hashes or not all(map(self._complete.__contains__, hashes)):
            return None
        return [said for digest in hashes for said in self._complete[digest]]
