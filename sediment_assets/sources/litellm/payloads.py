"""A payload's fields, and the session that they name."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

_RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f-]{17}|[0-9a-f]{32}")
"""A `trace_id` holds the body key `litellm_session_id`, or else one of these, made for each request."""


class Payload(msgspec.Struct, kw_only=True):
    id: str
    call_type: str
    started: Any = msgspec.field(name="startTime")
    ended: Any = msgspec.field(name="endTime", default=None)
    status: str | None = None
    cache_hit: bool | None = None
    model: str | None = None
    custom_llm_provider: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    response_cost: float | None = None
    messages: Any = None
    response: Any = None
    model_parameters: dict[str, Any] | None = None
    metadata: Any = None
    end_user: Any = None
    session_id: Any = None
    trace_id: str | None = None


def at(value: Any, *path: str) -> Any:
    """A nested member, whatever the case of its keys. Clients also nest JSON as text."""
    for key in path:
        with suppress(TypeError, ValueError):
            value = json.loads(value)
        value = {name.lower(): item for name, item in value.items()}.get(key) if isinstance(value, dict) else None
    return value


def named_session(call: Payload) -> str | None:
    own, headers = at(call.metadata, "requester_metadata"), at(call.metadata, "requester_custom_headers")
    body = call.model_parameters or {}
    users = (call.end_user, at(own, "user_id"), at(body, "metadata", "user_id"))
    trace = call.trace_id or ""
    candidates = [
        *(at(holder, "session_id") for holder in (call.metadata, own, *users)),
        *(found[1] for user in users if (found := re.search(r"_session_([\w-]+)$", str(user)))),
        at(headers, "x-claude-code-session-id"),
        at(headers, "x-litellm-session-id"),
        at(headers, "x-codex-turn-metadata", "session_id"),
        call.session_id,
        body.get("litellm_session_id"),
        None if _RANDOM.fullmatch(trace) else trace,
    ]
    return next((each for each in candidates if isinstance(each, str) and each.strip()), None)


def cached_tokens(call: Payload) -> dict[str, int]:
    usage = at(call.response, "usage") or at(call.metadata, "usage_object")
    details = at(usage, "prompt_tokens_details") or at(usage, "input_tokens_details")
    counts = {
        "cache_read_tokens": at(usage, "cache_read_input_tokens") or at(details, "cached_tokens"),
        "cache_write_tokens": at(usage, "cache_creation_input_tokens") or at(details, "cache_write_tokens"),
    }
    return {name: count for name, count in counts.items() if type(count) is int and count > 0}
