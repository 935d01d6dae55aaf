"""Which earlier messages a turn cannot do without. A message is known by its place in the conversation."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from sediment_assets.chat.lenient import ORPHAN
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.vocabulary import edits_of, own_words, quoted_by

BRIEF = 40
"""A request of fewer characters, such as "yes, do that", leans on what came before it."""


class Needs(NamedTuple):
    places: set[int]
    unseen: bool
    """Whether an edit replaces text that the conversation never showed."""


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _calls(message: Row) -> list[tuple[str, Row]]:
    return [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", ())]


def _written(tool: str, arguments: Row) -> str:
    quoted = quoted_by(tool, arguments)
    return "\n".join(text for text in _strings(arguments) if text not in quoted)


def _shown(message: Row) -> str:
    """What a message tells of files: a result, which may be JSON, what a person pasted, or what calls wrote."""
    if message["role"] == "assistant":
        return "\n".join(_written(*call) for call in _calls(message))
    with suppress(ValueError, RecursionError):
        return "\n".join([message["content"], *_strings(json.loads(message["content"]))])
    return str(message["content"])


class History:
    def __init__(self, messages: list[Row]) -> None:
        self.messages = messages
        self.opening = list(takewhile(lambda message: message["role"] in ("system", "developer"), messages))
        self._askers: dict[int, tuple[int, Row]] = {}
        self._results: dict[int, list[int]] = {}
        asked: dict[str, tuple[int, Row]] = {}
        for place, message in enumerate(messages):
            asked |= {call["id"]: (place, message | {"tool_calls": [call]}) for call in message.get("tool_calls", ())}
            if message["role"] == "tool" and (asker := asked.get(message["tool_call_id"])):
                self._askers[place] = asker
                self._results.setdefault(asker[0], []).append(place)
        users = [place for place, message in enumerate(messages) if message["role"] == "user"]
        texts = ((place, messages[place]["content"]) for place in users)
        self._requests = [place for place, text in texts if own_words(text) and not text.startswith(ORPHAN)]
        self._first_user = users[:1]

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(_shown, self.messages))

    def requests(self, place: int) -> list[int]:
        """What the person asked before this place, oldest first."""
        said = self._requests[: bisect_left(self._requests, place)]
        return said or [first for first in self._first_user if first < place]

    def _owner(self, place: int) -> int:
        return self._askers[place][0] if place in self._askers else place

    def step(self, place: int) -> set[int]:
        """A message with the results that answer it, and the request that it serves."""
        owner = self._owner(place)
        served = [] if owner in self._requests else self.requests(owner)[-1:]
        return {owner, *self._results.get(owner, ()), *served}

    def _source(self, place: int) -> set[int]:
        """One result of parallel calls can stand without the others."""
        return self.step(place) - set(self._results.get(self._owner(place), ()) if place in self._askers else ()) | {
            place
        }

    def _calls_at(self, place: int) -> list[tuple[str, Row]]:
        """A message's calls, or the one that it answers."""
        return _calls(self._askers[place][1] if place in self._askers else self.messages[place])

    def _showing(self, lines: set[str], paths: list[str], before: int) -> Needs:
        """The few messages that show these lines. Of equals, one about the same file, and then the latest."""
        found = {}
        for place in reversed(range(before)):
            if held := {line for line in lines if line in self._texts[place]}:
                named = "\n".join(_strings([arguments for _, arguments in self._calls_at(place)]))
                found[place] = held, (same_file := any(path in named for path in paths))
                if same_file and held == lines:
                    break
        places: set[int] = set()
        while lines and found:
            best = max(found, key=lambda place: (len(found[place][0] & lines), found[place][1], place))
            if not found[best][0] & lines:
                break
            places, lines = places | self._source(best), lines - found.pop(best)[0]
        return Needs(places, bool(lines))

    def _overwritten(self, path: str, before: int) -> set[int]:
        """The last reading or whole writing of a file."""
        for place in reversed(range(before)):
            for tool, arguments in self._calls_at(place) if place in self._askers else ():
                if path in arguments.values() and not quoted_by(tool, arguments):
                    return self._source(place)
        return set()

    def _lead(self, place: int) -> set[int]:
        """What the turn answers, and the requests back to one that stands alone, with what the brief ones reply to."""
        places: set[int] = set()
        for last in reversed(range(len(self.opening), place)):
            places |= self.step(last)
            if self.messages[last]["role"] in ("assistant", "tool") or last in self._requests:
                break
        for request in reversed(self.requests(place)):
            places.add(request)
            if len(own_words(self.messages[request]["content"])) >= BRIEF:
                break
            if request and self.messages[request - 1]["role"] == "assistant":
                places |= self.step(request - 1)
        return places

    def needs(self, place: int, said: Iterable[Row]) -> Needs:
        """For a turn that stands at `place`. The opening is apart, since every window has it."""
        places, unseen, written = self._lead(place), False, ""
        for tool, arguments in (call for message in said for call in _calls(message)):
            edits = edits_of(tool, arguments)
            quoted = "\n".join(quoted_by(tool, arguments)).split("\n")
            if lines := {line for line in map(str.strip, quoted) if line not in written}:
                showing = self._showing(lines, [edit.path for edit in edits], place)
                places, unseen = places | showing.places, unseen or showing.unseen
            for edit in edits:
                places |= self._overwritten(edit.path, place) if edit.removed is None else set()
            written += _written(tool, arguments)
        return Needs({kept for kept in places if len(self.opening) <= kept < place}, unseen)

    def select(self, places: set[int], trained: Iterable[int] = ()) -> list[Row]:
        """The opening and these messages, with `train` on the given ones. Others lose the calls whose results go."""
        chosen, trained = list(self.opening), set(trained)
        for place in sorted(places):
            message = self.messages[place]
            gone = {self.messages[at]["tool_call_id"] for at in self._results.get(place, ()) if at not in places}
            if gone and place not in trained:
                calls = [call for call in message["tool_calls"] if call["id"] not in gone]
                message = message | {"tool_calls": calls or message["tool_calls"]}
            chosen.append(message | {"train": True} if place in trained else message)
        return chosen

    def dropped_turns(self, places: set[int], end: int) -> int:
        return sum(at not in places and self.messages[at]["role"] != "tool" for at in range(len(self.opening), end))
