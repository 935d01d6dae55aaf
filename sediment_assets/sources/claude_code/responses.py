"""A model's response, gathered from the lines that share its id."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sediment_assets.facts.records import Line, Record
from sediment_assets.shapes.text import content_hash
from sediment_assets.sources.claude_code.entries import HARNESS, Block, Turn
from sediment_assets.sources.claude_code.messages import Said, encode_parts, omissions
from sediment_assets.sources.claude_code.requests import Requests
from sediment_assets.sources.claude_code.tool_ids import ToolIds, Use
from sediment_assets.sources.requests import call_raw
from sediment_assets.sources.wire import encode_message


class Context(NamedTuple):
    """What a call was sent, and the ways in which that is not the whole story."""

    messages: list[bytes]
    flags: frozenset[str]

    @classmethod
    def of(cls, heard: list[Said]) -> "Context":
        return cls([said.text for said in heard], frozenset[str]().union(*(said.flags for said in heard)))


@dataclass(eq=False)
class Response:
    first: Turn
    line: Line
    position: int
    context: Context
    """As the turns before it give it."""
    source_lines: int = 0
    uses: dict[Use, Block] = field(default_factory=dict)
    stop_reason: str | None = None
    input_tokens: int = 0
    flags: frozenset[str] = frozenset()
    _parts: dict[bytes, bytes] = field(default_factory=dict)
    _cached: dict[str, int] = field(default_factory=dict)
    _output_tokens: int = 0
    _output: bytes | None = None

    def add(self, turn: Turn, tool_ids: ToolIds) -> list[Use]:
        """Take in one line, and return the tool calls that it adds."""
        message, known = turn.message, len(self.uses)
        self.source_lines += 1
        self.flags |= omissions(message.blocks)
        for block in message.blocks:
            for part in encode_parts([block]):
                if part not in self._parts:
                    self._parts[part] = self._called(block, part, tool_ids) if block.type == "tool_use" else part
        self.stop_reason = message.stop_reason or self.stop_reason
        self._output = None
        if usage := message.usage:  # repeated on every line, and sometimes growing
            self.input_tokens = max(self.input_tokens, usage.sent)
            self._output_tokens = max(self._output_tokens, usage.output_tokens or 0)
            cached = {"read": usage.cache_read_input_tokens, "write": usage.cache_creation_input_tokens}
            self._cached |= {kind: max(count, self._cached.get(kind, 0)) for kind, count in cached.items() if count}
        return list(self.uses)[known:]

    def _called(self, block: Block, part: bytes, tool_ids: ToolIds) -> bytes:
        self.uses[use := tool_ids.called(self.first.thread, block, self)] = block
        if use.id == block.id:
            return part
        self.flags |= {"tool_ids_renamed"}
        return encode_parts([Block("tool_use", id=use.id, name=block.name, input=block.input)])[0]

    @property
    def output(self) -> bytes:
        """The response so far, as a message."""
        self._output = self._output or encode_message("assistant", self._parts.values(), self.stop_reason)
        return self._output

    @property
    def marks(self) -> tuple[str, ...]:
        """A fork keeps a line's uuid, or else its content and its request; a redacted copy keeps the uuid."""
        first, opening = self.first, b"".join(encode_parts(self.first.message.blocks))
        asked = first.request or f"{first.timestamp} {content_hash(b''.join(self.context.messages[-3:])).hex()}"
        return first.uuid, f"{asked} {content_hash(opening).hex()}"

    def _sent(self, requests: Requests) -> Context:
        shape, heard = requests.shape(self.first.request_ref), requests.messages(self.first.request_ref)
        if not shape:
            return self.context._replace(flags=self.context.flags | {"reconstructed"})
        recorded = Context.of([*shape.system, *(heard or ())])
        flags = self.context.flags & {"compacted"} if heard else self.context.flags | {"reconstructed"}
        messages = recorded.messages if heard else recorded.messages + self.context.messages
        return Context(messages, recorded.flags | flags | {"billing_line_omitted"})

    def record(self, requests: Requests, flags: tuple[str, ...]) -> Record:
        first, sent, shape = self.first, self._sent(requests), requests.shape(self.first.request_ref)
        raw = call_raw(
            HARNESS,
            sent.flags.union(flags) | ({"subagent"} if first.is_sidechain else set()),
            shape.tools if shape else None,
            cwd=first.cwd,
            git_branch=first.git_branch,
            version=first.version,
            **({"agent_id": first.agent_id} if first.agent_id else {}),
            **{f"cache_{kind}_tokens": count for kind, count in sorted(self._cached.items())},
        )
        fields = {
            "inference_call_id": f"{HARNESS}:{first.message.id}",
            "session_id": first.own_session_id,
            "gateway_provider": "unknown",
            "model_provider": "anthropic",
            "model": first.message.model or None,
            "input_messages": sent.messages,
            "output_messages": [self.output],
            "input_tokens": self.input_tokens or None,
            # Without a stop reason, the count is a placeholder from the start of the stream.
            "output_tokens": (self.stop_reason and self._output_tokens) or None,
            "model_call_id": first.message.id,
            "observed_at": first.timestamp,
            "raw": raw,
        }
        return Record("inference_calls", fields, self.line, self.source_lines, self.marks)
