"""A model's response: the items that it wrote in a row."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sediment_assets.facts.records import Line, Record
from sediment_assets.sources.codex.context import Prompt
from sediment_assets.sources.codex.entries import HARNESS, Session, Turn, Usage
from sediment_assets.sources.requests import call_raw
from sediment_assets.sources.wire import SEALED_REASONING, Piece, encoded


@dataclass
class Response:
    id: str
    session_id: str
    session: Session
    turn: Turn
    time: datetime
    line: Line
    prompt: Prompt
    flags: set[str]
    marks: tuple[str, ...]
    """Tell it from another thread's response, where its id may not."""
    sampled_from: int | None
    pieces: list[Piece] = field(default_factory=list)
    tool_calls: int = 0
    usage: Usage | None = None

    @property
    def replayed(self) -> bool:
        return "replayed" in self.flags

    def record(self) -> Record:
        usage = self.usage or Usage()
        cached = {"cache_read_tokens": usage.cached_input_tokens, "cache_write_tokens": usage.cache_write_input_tokens}
        own = {flag for piece in self.pieces for flag in piece.flags} - {SEALED_REASONING}
        raw: dict[str, Any] = {
            "cwd": self.turn.cwd or self.session.cwd,
            "git_branch": self.session.git and self.session.git.branch,
            "version": self.session.cli_version,
            **({"parent_session_id": parent} if (parent := self.session.parent_id) and not self.replayed else {}),
            **{name: count for name, count in cached.items() if count},
        }
        fields = {
            "inference_call_id": f"{HARNESS}:{self.id}",
            "session_id": self.session_id,
            "gateway_provider": "unknown",
            "model_provider": self.session.model_provider,
            "model": self.turn.model or None,
            "input_messages": self.prompt.messages,
            "output_messages": encoded(self.pieces),
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "observed_at": self.time,
            "raw": call_raw(HARNESS, self.flags | self.prompt.flags | own, self.prompt.tools, **raw),
        }
        # A fork's copy counts as the shortest reading, so that the original stands in for it in either order.
        length = 1 if self.replayed else 1 + len(self.pieces) + bool(self.usage)
        return Record("inference_calls", fields, self.line, length, self.marks)
