"""A session's calls as conversations, in which nothing that was only sent again is repeated."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sediment_assets.frames import CALL
from sediment_assets.shapes.codec import Row

PAGE_TURNS, PAGE_BYTES = 100, 400_000


class Turn(NamedTuple):
    call: str
    conversation: int
    """From 1. A subagent starts another, and so does a compaction."""
    brought: list[bytes]
    """What its request has after the last answer that is known."""
    answer: list[bytes]
    rewinds: bool
    """Whether that answer is not the one before it, as after a retry or a side request."""


def _answer_in(text: str) -> tuple[str, ...] | None:
    """A name for an answer that holds when a client resends it without its reasoning, or spells it otherwise."""
    if not text.startswith('{"role": "assistant"'):
        return None
    parts = json.loads(text)["parts"]
    ids = tuple(part["id"] for part in parts if part["type"] == "tool_call")
    return ids or tuple(part["content"] for part in parts if part["type"] == "text") or None


def turns_of(calls: Iterable[Row], texts: Mapping[bytes, str]) -> list[Turn]:
    """The calls are in order of time. Those of one conversation come together."""
    answers = {digest: name for digest, text in texts.items() if (name := _answer_in(text))}
    turns: list[Turn] = []
    holders: dict[tuple[str, ...], Turn] = {}
    latest: dict[int, Turn] = {}
    for call in calls:
        sent = call["input_messages"]
        start = next((end for end in range(len(sent), 0, -1) if answers.get(sent[end - 1]) in holders), 0)
        parent = holders[answers[sent[start - 1]]] if start else None
        number = parent.conversation if parent else len(latest) + 1
        turn = Turn(call[CALL], number, sent[start:], call["output_messages"], latest.get(number) is not parent)
        holders |= {answers[digest]: turn for digest in (*turn.brought, *turn.answer) if digest in answers}
        latest[number] = turn
        turns.append(turn)
    return sorted(turns, key=lambda turn: turn.conversation)


def in_pages(turns: list[Turn], texts: Mapping[bytes, str]) -> list[list[Turn]]:
    pages: list[list[Turn]] = []
    room = 0
    for turn in turns:
        size = sum(len(texts.get(digest, "")) for digest in (*turn.brought, *turn.answer))
        if not pages or size > room or len(pages[-1]) == PAGE_TURNS:
            pages, room = [*pages, []], PAGE_BYTES
        pages[-1].append(turn)
        room -= size
    return pages
