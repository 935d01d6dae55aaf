"""A model's response: the items that it wrote in a row."""

import json
from dataclasses import dataclass, field
from datetime import datetime

from sediment_assets.sources.codex.entries import HARNESS, Session, Turn, Usage
from sediment_assets.sources.records import Line, Record
from sediment_assets.sources.wire import Piece, encoded


@dataclass
class Response:
    id: str
    session_id: str
    session: Session
    turn: Turn
    time: datetime
    line: Line
    context: list[bytes]
    flags: set[str]
    pieces: list[Piece] = field(default_factory=list)
    usage: Usage | None = None

    @property
    def replayed(self) -> bool:
        return "replayed" in self.flags

    def record(self) -> Record:
        usage = self.usage or Usage()
        raw = {
            "source": HARNESS,
            "cwd": self.turn.cwd or self.session.cwd,
            "git_branch": self.session.git and self.session.git.branch,
            "version": self.session.cli_version,
            **({"parent_session_id": parent} if (parent := self.session.parent_id) and not self.replayed else {}),
            "flags": sorted(self.flags.union(*(piece.flags for piece in self.pieces))),
        }
        fields = {
            "inference_call_id": f"{HARNESS}:{self.id}",
            "session_id": self.session_id,
            "gateway_provider": "unknown",
            "model_provider": self.session.model_provider,
            "model": self.turn.model or None,
            "input_messages": self.context,
            "output_messages": encoded(self.pieces),
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "observed_at": self.time,
            "raw": json.dumps(raw).encode(),
        }
        # A fork's copy counts as the shortest reading, so that the original stands in for it in either order.
        return Record(
            "inference_calls", fields, self.line, 1 if self.replayed else 1 + len(self.pieces) + bool(self.usage)
        )
