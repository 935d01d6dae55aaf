"""Pair tool calls with their results, though a provider may give many calls one id."""

from collections import defaultdict
from dataclasses import dataclass

from sediment_assets.sources.claude_code.entries import Block


@dataclass(eq=False)
class Use:
    """One call of a tool."""

    id: str
    """The provider's id. The second call with that id in one response has `#2` after it, and so on."""
    response: object | None = None
    answered: bool = False


class ToolIds:
    def __init__(self) -> None:
        self._uses: defaultdict[tuple[str | None, str | None], list[Use]] = defaultdict(list)

    def called(self, thread: str | None, block: Block, response: object) -> Use:
        uses = self._uses[thread, block.id]
        if uses and uses[-1].response is None:  # its result was written first
            uses[-1].response = response
        else:
            uses[:] = [use for use in uses if use.response is response]
            uses.append(Use(f"{block.id}#{len(uses) + 1}" if uses else str(block.id), response))
        return uses[-1]

    def answered(self, thread: str | None, block: Block, *, early: bool) -> Use:
        """`early` says that the line which this result follows is yet to be written."""
        uses = self._uses[thread, block.tool_use_id]
        if not uses or (early and uses[-1].answered):
            uses[:] = [Use(str(block.tool_use_id))]
        use = next((use for use in uses if not use.answered), uses[-1])
        use.answered = True
        return use

    def was_answered(self, thread: str | None, block: Block) -> bool:
        return any(use.answered and use.response for use in self._uses.get((thread, block.id), ()))
