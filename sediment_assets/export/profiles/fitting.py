"""Count a row's tokens as a chat template renders it, and fit it to a budget."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from sediment_assets.chat.strict import Unmappable
from sediment_assets.shapes.codec import Row


class Fitted(NamedTuple):
    prompt: list[Row]
    tokens: int
    dropped_turns: int


def with_content(message: Row) -> Row:
    """Some templates fail on a message that has tool calls alone."""
    return message if "content" in message else message | {"content": ""}


def _turn_starts(prompt: list[Row], first: int) -> list[int]:
    """A turn is a message with the tool results that answer it, so no result loses its call."""
    starts, unanswered = [], set[str]()
    for place in reversed(range(first, len(prompt))):
        unanswered |= {prompt[place]["tool_call_id"]} if prompt[place]["role"] == "tool" else set()
        unanswered -= {call["id"] for call in prompt[place].get("tool_calls", ())}
        if not unanswered:
            starts.append(place)
    return starts[::-1]


@dataclass(frozen=True)
class Budget:
    tokenizer: Any
    max_tokens: int | None = None

    def _count(self, messages: list[Row], tools: list[Row]) -> int:
        try:
            text = self.tokenizer.apply_chat_template(
                [*map(with_content, messages)], tools=tools or None, tokenize=False
            )
        except Exception:  # a template is a program, and refuses a conversation with any error
            raise Unmappable("template_refused") from None
        return len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def fit(self, prompt: list[Row], responses: list[list[Row]], tools: list[Row]) -> Fitted:
        """Drop the fewest of the oldest turns that lets the prompt fit with its longest response.

        The opening instructions and the last turn stay. So does the request that the first remaining turn answers.
        """
        opening = list(takewhile(lambda message: message["role"] in ("system", "developer"), prompt))
        starts = _turn_starts(prompt, len(opening)) or [len(opening)]

        @cache
        def without(turns: int) -> Fitted:
            start = starts[turns]
            requests = [
                place for place in starts[: turns + 1] if place < len(prompt) and prompt[place]["role"] == "user"
            ]
            request = [prompt[place] for place in requests[-1:] if place < start]
            kept = [*opening, *request, *prompt[start:]] if turns else prompt
            tokens = max(self._count(kept + response, tools) for response in responses)
            return Fitted(kept, tokens, turns - len(request))

        def overflows(turns_kept: int) -> bool:
            return self.max_tokens is not None and without(len(starts) - turns_kept).tokens > self.max_tokens

        if self.max_tokens is None:
            return without(0)
        # Growing from the end, the work follows the budget and not the length of the session.
        tried = 1
        while tried < len(starts) and not overflows(tried):
            tried *= 2
        counts = range(tried // 2 + 1, min(tried, len(starts)) + 1)
        if not (turns_kept := tried // 2 + bisect_left(counts, True, key=overflows)):
            raise Unmappable("over_budget")
        return without(len(starts) - turns_kept)
