"""Find where a chat template puts each text of a conversation, by rendering it with numbered marks around them."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

from sediment_assets.chat.strict import Unmappable
from sediment_assets.shapes.codec import Row

MARK = re.compile(r"Zq9(\d+)9qZ")
"""Letters and digits, which no template escapes."""


def shared(one: str, other: str) -> int:
    """The length of what two texts start with alike."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda last: not other.startswith(one[: last + 1]))


def unmarked(text: str) -> tuple[str, dict[int, int]]:
    """The text without its marks, and where each first stood in that."""
    parts, at, length = MARK.split(text), dict[int, int](), 0
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        length += len(before)
        at.setdefault(int(mark), length)
    return "".join(parts[::2]), at


@dataclass
class Marks:
    reasoning_key: str | None
    """None if the template has no place for reasoning."""
    needed: list[str | None] = field(default_factory=list)
    """For each mark, the reason to give if the template drops it. None if it may."""
    reasoning: set[int] = field(default_factory=set)

    def _mark(self, reason: str | None) -> str:
        self.needed.append(reason)
        return f"Zq9{len(self.needed) - 1}9qZ"

    def _around(self, text: str, reason: str | None) -> str:
        """Inside the white space, which templates trim."""
        before, said, after = text.partition(text.strip() or "\0")
        return f"{before}{self._mark(reason)}{said}{self._mark(reason)}{after}" if said else text

    def on(self, message: Row) -> Row:
        """A template may drop the text and reasoning of a turn that is only context, as it does for the model."""
        reason = "template_drops_text" if message["role"] != "assistant" or message.get("train") else None
        marked, first = dict(message), len(self.needed)
        if self.reasoning_key and self.reasoning_key in message:
            marked[self.reasoning_key] = self._around(message[self.reasoning_key], reason)
            self.reasoning.update(range(first, len(self.needed)))
        marked["content"] = self._around(message["content"], reason)
        if calls := message.get("tool_calls"):
            names = (self._around(call["function"]["name"], "template_drops_tool_calls") for call in calls)
            marked["tool_calls"] = [
                call | {"function": call["function"] | {"name": name}} for call, name in zip(calls, names, strict=True)
            ]
        return marked

    def check(self, shown: dict[int, int]) -> None:
        if reasons := {reason for mark, reason in enumerate(self.needed) if reason and mark not in shown}:
            raise Unmappable(max(reasons))


def span_of(answer: str, inside: dict[int, int], text: str, at: dict[int, int]) -> tuple[int, int]:
    """Where `text` has what the model would write as `answer`. `inside` and `at` give the marks of each.

    Templates open and close a conversation's last turn in a way of their own, so only what both have counts.
    """
    if not inside:
        raise Unmappable("reasoning_only_message")
    first, last = min(inside, key=inside.__getitem__), max(inside, key=inside.__getitem__)
    head, middle, tail = answer[: inside[first]], answer[inside[first] : inside[last]], answer[inside[last] :]
    if text[at[first] : at[last]] != middle:
        raise Unmappable("template_refused")
    before = shared(head[::-1], text[max(at[first] - len(head), 0) : at[first]][::-1])
    if before < len(head):
        before = len(head[len(head) - before :].lstrip())
    return at[first] - before, at[last] + shared(tail, text[at[last] : at[last] + len(tail)])
