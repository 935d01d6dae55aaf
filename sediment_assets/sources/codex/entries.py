"""The lines of a rollout, parsed and checked."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from sediment_assets.facts.records import Source

HARNESS = "codex"
SETTINGS = ("session_meta", "turn_context")
BOOKKEEPING = ("world_state", "inter_agent_communication_metadata", "state", "ghost_snapshot")
Time = Annotated[datetime, Meta(tz=True)]
_UUID7 = re.compile(r"(0[0-9a-f]{7})-([0-9a-f]{4})-7")


class Metadata(Struct):
    """Of an item. Those of one response were sampled from the same history."""

    sampled_through_sequence: int | None = None
    fallback_token_limit_override: int | None = None
    compaction_output: bool = False


class Entry(Struct):
    timestamp: Time
    type: str
    payload: dict[str, Any]
    metadata: Metadata = field(default_factory=Metadata)


class Git(Struct):
    branch: str | None = None
    commit_hash: str | None = None
    repository_url: str | None = None


class Base(Struct):
    thread_id: Annotated[str, Meta(min_length=1)]
    end_ordinal_exclusive: int


class Session(Struct):
    id: Annotated[str, Meta(min_length=1)]
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    base_instructions: Any = None
    instructions: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: Base | None = None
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
    approvals_reviewer: Any = None
    sandbox_policy: Any = None

    @property
    def asks_person(self) -> bool:
        """Whether a patch must wait for a person's answer."""
        read_only = isinstance(self.sandbox_policy, dict) and "read-only" in self.sandbox_policy.values()
        asks = self.approval_policy == "untrusted" or (self.approval_policy == "on-request" and read_only)
        return asks and self.approvals_reviewer in (None, "user")


class Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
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


def recognises(source: Source) -> bool:
    head, kinds = source.head, (*SETTINGS, "response_item", "event_msg")
    return any(map(is_header, head[:1])) or any(record.get("type") in kinds and "payload" in record for record in head)
