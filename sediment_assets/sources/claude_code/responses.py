"""A model's response, gathered from the lines that share its id."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from sediment_assets.sources.claude_code.entries import HARNESS, Turn
from sediment_assets.sources.claude_code.messages import encode_message, encode_parts
from sediment_assets.sources.records import Line, Record


class Context(NamedTuple):
    """What a call was sent, and the ways in which that is not the whole story."""

    messages: list[bytes]
    flags: frozenset[str]


@dataclass(eq=False)
class Response:
    first: Turn
    line: Line
    position: int
    context: Context
    source_lines: int = 0
    tool_ids: dict[str, None] = field(default_factory=dict)
    _parts: dict[bytes, None] = field(default_factory=dict)
    _stop_reason: str | None = None
    _input_tokens: int = 0
    _output_tokens: int = 0
    _output: bytes | None = None

    def add(self, turn: Turn) -> None:
        message = turn.message
        self.source_lines += 1
        self.tool_ids |= {block.id: None for block in message.blocks if block.type == "tool_use" and block.id}
        self._parts |= dict.fromkeys(encode_parts(message.blocks))
        self._stop_reason = message.stop_reason or self._stop_reason
        self._output = None
        if usage := message.usage:  # repeated on every line, and sometimes growing
            sent = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
            self._input_tokens = max(self._input_tokens, sum(filter(None, sent)))
            self._output_tokens = max(self._output_tokens, usage.output_tokens or 0)

    @property
    def output(self) -> bytes:
        """The response so far, as a message."""
        self._output = self._output or encode_message("assistant", self._parts, self._stop_reason)
        return self._output

    def record(self) -> Record:
        first = self.first
        raw = {
            "source": HARNESS,
            "cwd": first.cwd,
            "git_branch": first.git_branch,
            "version": first.version,
            **({"agent_id": first.agent_id} if first.agent_id else {}),
            "flags": sorted(self.context.flags | ({"subagent"} if first.is_sidechain else set())),
        }
        fields = {
            "inference_call_id": f"{HARNESS}:{first.message.id}",
            "session_id": first.session_id,
            "gateway_provider": "unknown",
            "model_provider": "anthropic",
            "model": first.message.model or None,
            "input_messages": self.context.messages,
            "output_messages": [self.output],
            "input_tokens": self._input_tokens or None,
            # Without a stop reason, the count is a placeholder from the start of the stream.
            "output_tokens": (self._stop_reason and self._output_tokens) or None,
            "model_call_id": first.message.id,
            "observed_at": first.timestamp,
            "raw": json.dumps(raw).encode(),
        }
        return Record("inference_calls", fields, self.line, self.source_lines)
