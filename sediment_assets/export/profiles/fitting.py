"""Fit a conversation to a budget of tokens: as one prompt, or as windows that train each marked turn once.

Messages are chosen by their costs, each of which is counted once. What is chosen is then rendered and counted whole.
"""

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from sediment_assets.chat.strict import Unmappable
from sediment_assets.export.profiles.history import History
from sediment_assets.export.profiles.labels import labelled
from sediment_assets.export.profiles.templates import Template
from sediment_assets.shapes.codec import Row

LEAD_IN = 1 / 8
"""The share of a window's free room that is kept for the steps before its first turn."""
HOPELESS = 1.25
"""Costs are estimates, so a turn is counted whole before it is skipped, unless it is this far over."""


class Budget(NamedTuple):
    template: Template
    max_tokens: int | None = None
    reasoning_loss: bool = True


class Skipped(NamedTuple):
    place: int
    reason: str


class _Fitter:
    def __init__(self, budget: Budget, messages: list[Row], tools: list[Row]) -> None:
        self.budget, self.template, self.tools, self.history = budget, budget.template, tools, History(messages)
        self.limit = budget.max_tokens or sys.maxsize
        self.room = self.limit - self.template.fixed_cost(self.history.opening, tools)
        self._cost = cache(lambda place: self.template.cost(messages[place]))

    def cost(self, places: set[int]) -> float:
        return sum(map(self._cost, places))

    def with_requests(self, places: set[int], first: int, room: float) -> set[int]:
        """Add the earlier requests that fit: the opening one, and then from the latest back."""
        requests, spare, added = self.history.requests(first), room - self.cost(places), set()
        for request in dict.fromkeys([*requests[:1], *reversed(requests)]):
            if request not in places and self._cost(request) <= spare:
                spare -= self._cost(request)
                added.add(request)
        return places | added

    def with_steps(self, places: set[int], first: int, room: float) -> set[int]:
        """Add the steps before `first`, back to one that does not fit."""
        spare, places = room - self.cost(places), set(places)
        for place in reversed(range(len(self.history.opening), first)):
            step = {at for at in self.history.step(place) - places if at < first}
            if not (spare := spare - self.cost(step)) >= 0:
                break
            places |= step
        return places

    def filled(self, needed: set[int], first: int, room: float, row_of: Callable[[set[int]], Row]) -> Row:
        """The row of what is needed, and of as much that came before `first` as fits."""
        if self.limit * (HOPELESS - 1) < self.cost(needed) - room < float("inf"):
            raise Unmappable("over_budget")
        with suppress(Unmappable):  # the template may refuse what was added
            while (places := self.with_steps(self.with_requests(needed, first, room), first, room)) != needed:
                if (excess := (row := row_of(places))["tokens"] - self.limit) <= 0:
                    return row
                room = self.cost(places) - excess
        if (row := row_of(needed))["tokens"] > self.limit:
            raise Unmappable("over_budget")
        return row


def fitted_prompt(
    budget: Budget, prompt: list[Row], responses: dict[str, list[Row]], tools: list[Row], labels: bool
) -> Row:
    """The prompt, shortened so that it fits with its longest response. With `labels` there is one response."""
    fitter, template, end = _Fitter(budget, prompt, tools), budget.template, len(prompt)
    trained = [[message | {"train": True} for message in response] for response in responses.values()]

    def row_of(places: set[int]) -> Row:
        kept = fitter.history.select(places)
        rendered = [template.render(kept + response, tools) for response in trained]
        row: Row = {name: template.messages(messages) for name, messages in ({"prompt": kept} | responses).items()}
        row |= labelled(template.tokenizer, rendered[0], budget.reasoning_loss) if labels else {}
        tokens = len(row["labels"]) if labels else max(template.count(each.text) for each in rendered)
        return row | {"tokens": tokens, "dropped_turns": fitter.history.dropped_turns(places, end)}

    if budget.max_tokens is None:
        return row_of(set(range(len(fitter.history.opening), end)))
    needed = {place for response in trained for place in fitter.history.needs(end, response).places}
    longest = max(sum(map(template.cost, response)) for response in responses.values())
    return fitter.filled(needed, end, fitter.room - longest, row_of)


class _Windows(_Fitter):
    """A window runs unbroken from its first trained turn to its last. Before that stands what those turns need."""

    def __init__(self, budget: Budget, messages: list[Row], tools: list[Row]) -> None:
        super().__init__(budget, messages, tools)
        self.needs = cache(lambda place: self.history.needs(place, [messages[place]]))

    def _needed(self, turns: list[int]) -> set[int]:
        return set(range(turns[0], turns[-1] + 1)).union(*(self.needs(turn).places for turn in turns))

    def _affordable(self, turns: list[int]) -> int:
        """How many of the turns fit after a lead-in to the first. Earlier requests may take half of the room."""
        first, places = turns[0], self._needed(turns[:1])
        places = self.with_requests(places, first, (self.room + self.cost(places)) / 2)
        places = self.with_steps(places, first, self.cost(places) + (self.room - self.cost(places)) * LEAD_IN)
        counts = range(2, len(turns) + 1)
        for count in counts:
            if not self.cost(places := places | self._needed(turns[count - 2 : count])) <= self.room:
                return count - 1
        return len(turns)

    def _is_refused(self, turns: list[int], count: int) -> bool:
        """As when the template drops the reasoning of turns that a later request follows."""
        with suppress(Unmappable):
            self.template.render(self.history.select(self._needed(turns[:count]), turns[:count]), self.tools)
            return False
        return True

    def _row(self, turns: list[int], places: set[int]) -> Row:
        messages = self.history.select(places, turns)
        row = labelled(self.template.tokenizer, self.template.render(messages, self.tools), self.budget.reasoning_loss)
        return row | {
            "messages": [
                {"train": False} | message if message["role"] == "assistant" else message
                for message in self.template.messages(messages)
            ],
            "tokens": len(row["labels"]),
            "dropped_turns": self.history.dropped_turns(places, turns[-1]),
            "trained_turns": turns,
        }

    def first_window(self, turns: list[int]) -> Row:
        count = self._affordable(turns)
        if count > 1 and self._is_refused(turns, count):
            count = 1 + bisect_left(range(2, count), True, key=partial(self._is_refused, turns))
        while True:
            try:
                return self.filled(self._needed(turns[:count]), turns[0], self.room, partial(self._row, turns[:count]))
            except Unmappable:
                if not (count := count - 1):
                    raise


def windows(budget: Budget, messages: list[Row], marked: list[int], tools: list[Row]) -> Iterator[Row | Skipped]:
    """Each marked turn is trained in one window, or skipped."""
    fitter = _Windows(budget, messages, tools)
    yield from (Skipped(turn, "replaced_text_unseen") for turn in marked if fitter.needs(turn).unseen)
    turns = [turn for turn in marked if not fitter.needs(turn).unseen]
    while turns:
        try:
            window = fitter.first_window(turns)
        except Unmappable as reason:
            yield Skipped(turns.pop(0), str(reason))
        else:
            yield window
            turns = turns[len(window["trained_turns"]) :]
