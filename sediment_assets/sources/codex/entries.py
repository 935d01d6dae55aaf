"""The lines of a rollout, parsed and checked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct

from sediment_assets.sources.json_text import NotJson, parse
from sediment_assets.sources.records import Line, Source

HARNESS = "codex"
SETTINGS = ("session_meta", "turn_context")
BOOKKEEPING = ("world_state", "inter_agent_communication_metadata", "state", "ghost_snapshot")
Time = Annotated[datetime, Meta(tz=True)]
_UUID7 = re.compile(r"(0[0-9a-f]{7})-([0-9a-f]{4})-7")


class Entry(Struct):
    timestamp: Time
    type: str
    payload: dict[str, Any]


class Git(Struct):
    branch: str | None = None


class Session(Struct):
    id: Annotated[str, Meta(min_length=1)]
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    base_instructions: Any = None
    instructions: str | None = None
    forked_from_id: str | None = None
    source: Any = None
    git: Git | None = None

    @property
    def parent_id(self) -> str | None:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                return parent
        return self.forked_from_id


class Turn(Struct):
    cwd: str | None = None
    model: str | None = None
    approval_policy: Any = None


class Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int = 0


class Counts(Struct):
    total_token_usage: Usage
    last_token_usage: Usage


def made_at(identifier: str | None) -> datetime | None:
    """The ids of threads and turns hold their time, which is all that a fork keeps of it."""
    found = _UUID7.match(identifier or "")
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(found[1] + found[2], 16)) if found else None


def is_header(record: dict[str, Any]) -> bool:
    """The first line of the oldest files, whose items have no envelope."""
    return {"id", "timestamp", "instructions"} <= record.keys() and "type" not in record


def recognises(head: list[dict[str, Any]]) -> bool:
    kinds = (*SETTINGS, "response_item", "event_msg")
    return any(map(is_header, head[:1])) or any(record.get("type") in kinds and "payload" in record for record in head)


def workplaces(source: Source) -> Iterator[str]:
    """The folder of each turn, and the URL of the origin. The file is read only as far as the caller asks."""
    for line in source.lines:
        if isinstance(line, Line) and any(kind.encode() in line.text for kind in SETTINGS):
            with suppress(NotJson, RecursionError):
                match parse(line.text):
                    case {"type": "session_meta" | "turn_context", "payload": {"cwd": str(cwd)} as settings}:
                        yield cwd
                        match settings:
                            case {"git": {"repository_url": str(url)}}:
                                yield url
