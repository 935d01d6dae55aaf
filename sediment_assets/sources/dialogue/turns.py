"""A conversation, as an agent's reader rebuilds it. A turn is encoded only once its whole file has been read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from msgspec import Meta, convert

from sediment_assets.facts.records import RESULTS_OMITTED, Line
from sediment_assets.sources.codex.vocabulary import added_lines
from sediment_assets.sources.wire import arguments_of, encode_message, encode_part, omitted, text_of

Time = Annotated[datetime, Meta(tz=True)]
Name = Annotated[str, Meta(pattern=r"\S")]
Objects = list[dict[str, Any]]
T = TypeVar("T")


def counted(given: Any, shape: type[T]) -> T:
    """Counts of tokens. A client writes null for one that its provider left out."""
    known = {name: count for name, count in convert(given or {}, dict).items() if count is not None}
    return convert(known, shape, strict=False)


@dataclass(eq=False)
class Use:
    """One call of a tool, and what came of it."""

    id: str
    tool: str
    arguments: dict[str, Any]
    result: Any = None
    """What the model was told, as text or blocks."""
    ended_at: datetime | None = None
    verdict: Literal["applied", "approved", "refused"] | None = None
    """For an edit: applied by a mode or a rule, or after a person approved it; or refused by a person."""
    details: dict[str, Any] = field(default_factory=dict)
    """For the `raw` payload of its decision."""
    feedback: str | None = None
    exit_code: int | None = None
    """Of a command, where the result's text may not tell it."""

    def patched(self, diff: Any) -> None:
        """Take the lines that it added from the client's unified diff of one file."""
        if isinstance(diff, str) and "\n@@" in diff:
            self.details["added_lines"] = added_lines(diff.partition("\n@@")[2].replace("\r\n", "\n"))


@dataclass(eq=False)
class Said:
    """A message that no model wrote in this conversation."""

    role: str
    blocks: list[Any]
    flags: set[str] = field(default_factory=set)
    by_person: bool = False

    @cached_property
    def messages(self) -> list[bytes]:
        parts = [part for block in self.blocks for part in encode_part("text", content=text_of(block))]
        return [encode_message(self.role, parts)] if parts else []

    @cached_property
    def gaps(self) -> set[str]:
        """In which ways it differs from what later calls were sent."""
        return self.flags | omitted(self.blocks)


class Usage(NamedTuple):
    sent: int | None = None
    """With the cached tokens."""
    written: int | None = None
    """With the reasoning."""
    cache_read: int | None = None
    cache_write: int | None = None


@dataclass(eq=False)
class Response:
    """A model's response, with the results of its tool calls."""

    id: str
    time: datetime
    line: Line
    heard: list["Turn"]
    model: str | None = None
    provider: str | None = None
    provider_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    finish_reason: str | None = None
    folder: str | None = None
    """If it is not the session's first."""
    tools: list[Any] | None = None
    prompt_flags: set[str] = field(default_factory=set)
    """Of its own call, beside those of the turns that it heard."""
    flags: set[str] = field(default_factory=set)
    """Of the calls that heard it."""
    parts: list[bytes] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    _given_ids: Counter[str] = field(default_factory=Counter)

    def say(self, text: Any, kind: str = "text") -> None:
        self.parts += encode_part(kind, content=convert(text or "", str))

    def call(self, tool_id: Any, tool: Any, arguments: Any) -> Use:
        self._given_ids[tool_id := convert(tool_id, Name)] += 1
        if (count := self._given_ids[tool_id]) > 1:
            tool_id = f"{tool_id}#{count}"
            self.flags.add("tool_ids_renamed")
        self.uses.append(use := Use(tool_id, convert(tool, str), arguments_of(arguments)))
        self.parts += encode_part("tool_call", id=use.id, name=use.tool, arguments=use.arguments)
        return use

    @cached_property
    def messages(self) -> list[bytes]:
        """Its own, and one for each result."""
        answered = (use for use in self.uses if use.result is not None)
        results = (encode_part("tool_call_response", id=use.id, result=text_of(use.result)) for use in answered)
        own = [encode_message("assistant", self.parts, self.finish_reason)] if self.parts else []
        return own + [encode_message("tool", parts) for parts in results]

    @cached_property
    def gaps(self) -> set[str]:
        return self.flags.union(
            *({RESULTS_OMITTED} if use.result is None else omitted(use.result) for use in self.uses)
        )


Turn = Said | Response


def awaiting(turns: list[Turn], tool_id: Any) -> Use | None:
    """The tool call that a result answers: of the last response that has this id, the first without a result."""
    responses: Iterable[Response] = (turn for turn in reversed(turns) if isinstance(turn, Response))
    for response in responses:
        if uses := [use for use in response.uses if tool_id in (use.id, use.id.rpartition("#")[0])]:
            return next((use for use in uses if use.result is None), None)
    return None
