"""What the model is sent: the items since the thread began or was last compacted."""

from typing import Any, NamedTuple

from sediment_assets.sources.requests import Tools
from sediment_assets.sources.wire import Piece, encoded, pieces_of, text_of, tools_in

_ABORTED = {"type": "function_call_output", "output": "aborted"}


class Prompt(NamedTuple):
    messages: list[bytes]
    tools: Tools | None
    flags: frozenset[str]


def _is_instructions(item: dict[str, Any], instructions: str) -> bool:
    match item:
        case {"internal_chat_message_metadata_passthrough": {"content_item_kinds": ["model.base_instructions", *_]}}:
            return True
    return item.get("role") == "developer" and text_of(item.get("content")) == instructions


class Context:
    """Newer threads hold their instructions and tools as items. Others were sent them beside the items."""

    def __init__(self, instructions: str = "", *flags: str) -> None:
        self.flags, self._instructions = set(flags), instructions
        self._opening = encoded(pieces_of({"role": "system", "content": instructions}) or ())
        self._tools: Tools | None = None
        self._messages: list[bytes] = []
        self._recent: list[tuple[Any, list[Piece]]] = []  # with their call ids
        self._turns: list[int] = []

    def add(self, item: dict[str, Any], pieces: list[Piece]) -> None:
        if _is_instructions(item, self._instructions):
            self._opening = []
        if listed := tools_in(item):
            self.flags.update(["tools_updated"] if self._tools else [])
            self._tools = Tools.of([*(self._tools.listed if self._tools else ()), *listed])
        self._recent.append((item.get("call_id"), pieces))
        self.flags.update(*(piece.flags for piece in pieces))

    def _settle(self) -> None:
        """The client answers a tool call that has no result itself, and does not write that down."""
        answered = [call_id for call_id, pieces in self._recent if pieces and pieces[0].role == "tool"]
        settled: list[Piece] = []
        for call_id, pieces in self._recent:
            settled += pieces
            if call_id and call_id not in answered:
                settled += pieces_of(_ABORTED | {"call_id": call_id}) or ()
        self._messages += encoded(settled)
        self._recent = []

    def prompt(self) -> Prompt:
        self._settle()
        whole = self._tools and not self._opening
        flags = frozenset(self.flags if whole else self.flags | {"reconstructed"})
        return Prompt(self._opening + self._messages, self._tools, flags)

    def mark_turn(self) -> None:
        """The last message is a person's."""
        self._settle()
        self._turns = sorted({*self._turns, max(len(self._messages) - 1, 0)})

    def roll_back(self, turns: int) -> None:
        self._settle()
        if self._turns:
            del self._messages[self._turns[-turns:][0] :], self._turns[-turns:]
