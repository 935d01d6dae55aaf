"""LiteLLM's StandardLoggingPayload: one object per request, with its messages in any of three shapes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
from pydantic import TypeAdapter, ValidationError

from sediment_assets.contracts.text import fingerprint
from sediment_assets.sources.claude_code.messages import encode_message
from sediment_assets.sources.json_text import elements, members, parse, values
from sediment_assets.sources.objects import read_objects
from sediment_assets.sources.records import Ignored, Line, Reading, Record, Source, Unreadable
from sediment_assets.sources.wire import Piece, conversation, encoded, pieces_of

GATEWAY = "litellm"
CHATS = ("completion", "acompletion", "anthropic_messages", "aanthropic_messages", "responses", "aresponses")
WITHHELD = ("redacted-by-litellm", "default-message-value")
NO_SESSION = "the call names no session; have the client send the header x-litellm-session-id or metadata.session_id"
_TIME = TypeAdapter(datetime)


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


def recognises(head: list[dict[str, Any]]) -> bool:
    return any({"call_type", "startTime"} <= record.keys() for record in head)


def _at(value: Any, *path: str) -> Any:
    """A nested member, whatever the case of its keys. Clients also nest JSON as text."""
    for key in path:
        with suppress(TypeError, ValueError):
            value = json.loads(value)
        value = {name.lower(): item for name, item in value.items()}.get(key) if isinstance(value, dict) else None
    return value


def _session_id(call: Payload) -> str | None:
    own, headers = _at(call.metadata, "requester_metadata"), _at(call.metadata, "requester_custom_headers")
    users = (call.end_user, _at(own, "user_id"))
    candidates = [
        *(_at(holder, "session_id") for holder in (call.metadata, own, *users)),
        *(found[1] for user in users if (found := re.search(r"_session_([\w-]+)$", str(user)))),
        _at(headers, "x-claude-code-session-id"),
        _at(headers, "x-litellm-session-id"),
        _at(headers, "x-codex-turn-metadata", "session_id"),
        call.session_id,
    ]
    return next((each for each in candidates if isinstance(each, str) and each.strip()), None)


def _time(value: Any) -> datetime:
    try:
        return _TIME.validate_python(value)
    except ValidationError:
        raise ValueError("startTime and endTime must be epoch seconds or dates such as 2026-01-31T09:00:00Z") from None


def _pieces(item: Any) -> list[Piece]:
    pieces = pieces_of({"role": "user", "content": item} if isinstance(item, str) else item)
    return [Piece("assistant", [], frozenset({"unknown_items_omitted"}))] if pieces is None else pieces


@lru_cache(4096)
def _resent(text: bytes) -> list[Piece]:
    return _pieces(parse(text))


def _decode(text: bytes) -> Iterator[Any]:
    """Leave the messages as text: an agent resends them on every call, and each is then converted once."""
    try:
        texts = members(text) or {}
    except ValueError:
        texts = {}
    if (messages := elements(texts.pop("messages", b"0"))) is None:
        yield from values(text)
    else:
        yield {name: parse(member) for name, member in texts.items()} | {"messages": messages}


def _inputs(call: Payload, parameters: dict[str, Any]) -> list[Piece]:
    if not call.messages:
        raise ValueError("it has no `messages`")
    items = call.messages if isinstance(call.messages, list) else [call.messages]
    pieces = [piece for item in items for piece in (_resent(item) if type(item) is bytes else _pieces(item))]
    system = _pieces({"role": "system", "content": parameters.get("instructions") or parameters.get("system")})
    return pieces if pieces[:1] == system else system + pieces


def _outputs(response: Any) -> list[bytes]:
    match response:
        case {"choices": list(choices)}:
            answers = [(_pieces(_at(choice, "message")), _at(choice, "finish_reason")) for choice in choices]
        case {"output": list(items)}:
            answers = [([piece for item in items for piece in _pieces(item)], None)]
        case {"role": "assistant"}:
            answers = [(_pieces(response), response.get("stop_reason"))]
        case _:
            raise ValueError("its `response` has neither `choices` nor `output`")
    return [
        encode_message(each.role, each.parts, reason) for pieces, reason in answers for each in conversation(pieces)
    ]


def _passed_over(call: Payload) -> str | None:
    if call.call_type not in CHATS:
        return f"call of type {call.call_type}"
    if call.status == "failure" or call.cache_hit:
        return "cache hit" if call.cache_hit else "failed call"
    items = call.messages if isinstance(call.messages, list) else [call.messages]
    first = parse(items[0]) if items and type(items[0]) is bytes else next(iter(items), None)
    return "call logged without its content" if first in WITHHELD or _at(first, "content") in WITHHELD else None


def _take(record: dict[str, Any], line: Line) -> Iterator[Reading]:
    call = msgspec.convert(record, Payload, strict=False)
    if why := _passed_over(call):
        yield Ignored(f"{GATEWAY} {why}")
        return
    if not (session_id := _session_id(call)):
        yield Unreadable("no_session", NO_SESSION, line, "inference_calls")
        return
    parameters, started = call.model_parameters or {}, _time(call.started)
    inputs, time = _inputs(call, parameters), started.replace(tzinfo=started.tzinfo or UTC)
    ended = call.ended and _time(call.ended)
    flags = {flag for piece in inputs for flag in piece.flags} | (set() if started.tzinfo else {"utc_assumed"})
    # The rest of the payload holds emails, addresses and key hashes.
    raw = {"source": GATEWAY, "call_type": call.call_type, "response_cost": call.response_cost, "flags": sorted(flags)}
    fields = {
        "inference_call_id": f"{GATEWAY}:{call.id}",
        "session_id": session_id,
        "gateway_provider": GATEWAY,
        "model_provider": call.custom_llm_provider,
        "model": call.model or None,
        "input_messages": encoded(inputs),
        "output_messages": _outputs(call.response),
        "input_tokens": call.prompt_tokens,
        "output_tokens": call.completion_tokens,
        "duration_ms": ended
        and max(0, round((ended.replace(tzinfo=ended.tzinfo or UTC) - time).total_seconds() * 1000)),
        "model_call_id": call.id,
        "observed_at": time,
        "raw": json.dumps(raw).encode(),
    }
    yield Record("inference_calls", fields, line)
    if tools := parameters.get("tools"):
        listed = {"definitions_id": f"tools:{fingerprint(tools)}", "captured_at": time}
        yield Record("tool_definitions", listed | {"raw": {"tools": tools}}, line)
        offer = {"offer_id": f"{GATEWAY}:tools:{call.id}", "gateway_provider": GATEWAY, "model_call_id": call.id}
        yield Record("tool_offers", listed | offer, line)


def read(source: Source) -> Iterator[Reading]:
    """A proxy that prints its payloads mixes them with its other output."""
    defined, others = set(), 0

    def is_payload(line: Line | Unreadable) -> bool:
        nonlocal others
        others += (other := isinstance(line, Line) and not re.match(rb"\s*\{", line.text))
        return not other

    for reading in read_objects(replace(source, lines=filter(is_payload, source.lines)), GATEWAY, _take, _decode):
        if isinstance(reading, Record) and reading.table == "tool_definitions":
            if reading.fields["definitions_id"] in defined:
                continue
            defined.add(reading.fields["definitions_id"])
        yield reading
    yield from [Ignored(f"{GATEWAY} line of other output")] * others
