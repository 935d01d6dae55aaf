"""A call for each payload."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from pydantic import TypeAdapter, ValidationError

from sediment_assets.facts.records import MAX_RECORD_BYTES, Ignored, Line, Reading, Record, Source, Unreadable
from sediment_assets.shapes.json_text import elements, members, parse, values
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.litellm.payloads import Payload, at, cached_tokens, named_session
from sediment_assets.sources.litellm.requests import item_pieces, request_of
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.requests import call_raw, each_list_once
from sediment_assets.sources.wire import conversation, encode_message, encoded

GATEWAY = "litellm"
ANTHROPIC, PASS_THROUGH = ("anthropic_messages", "aanthropic_messages"), "pass_through_endpoint"
CHATS = ("completion", "acompletion", "responses", "aresponses", *ANTHROPIC)
WITHHELD = ("redacted-by-litellm", "default-message-value")
TRUNCATED = "...truncated by litellm, this logger does not support large content"
NO_SESSION = "the call names no session; have the client send the header x-litellm-session-id or metadata.session_id"
_TIME = TypeAdapter(datetime)


def recognises(source: Source) -> bool:
    return any({"call_type", "startTime"} <= record.keys() for record in source.head)


def _time(value: Any) -> datetime:
    try:
        return _TIME.validate_python(value)
    except ValidationError:
        raise ValueError("startTime and endTime must be epoch seconds or dates such as 2026-01-31T09:00:00Z") from None


def _decode(text: bytes) -> Iterator[Any]:
    """Leave the messages as text."""
    try:
        texts = members(text) or {}
    except ValueError:
        texts = {}
    if (messages := elements(texts.pop("messages", b"0"))) is None:
        yield from values(text)
    else:
        yield {name: parse(member) for name, member in texts.items()} | {"messages": messages}


def _outputs(response: Any) -> list[bytes]:
    match response:
        case {"choices": list(choices)}:
            answers = [(item_pieces(at(choice, "message")), at(choice, "finish_reason")) for choice in choices]
        case {"output": list(items)}:
            answers = [([piece for item in items for piece in item_pieces(item)], None)]
        case {"role": "assistant"}:
            answers = [(item_pieces(response), response.get("stop_reason"))]
        case _:
            raise ValueError("its `response` has neither `choices` nor `output`")
    return [
        encode_message(each.role, each.parts, reason) for pieces, reason in answers for each in conversation(pieces)
    ]


def _opening(call: Payload) -> Any:
    """The content of the first message."""
    items = call.messages if isinstance(call.messages, list) else [call.messages]
    first = parse(items[0]) if items and type(items[0]) is bytes else next(iter(items), None)
    return first.get("content") if isinstance(first, dict) else first


def _unwrapped(call: Payload) -> Payload | None:
    """A call that was passed through to the provider has its whole body as the text of one message."""
    try:
        body = msgspec.json.decode(_opening(call), type=dict[str, Any])
    except (TypeError, ValueError):
        return None
    messages = body.get("messages") or body.get("input")
    answered = isinstance(call.response, dict) and call.response.keys() & {"choices", "output", "role"}
    return msgspec.structs.replace(call, messages=messages, model_parameters=body) if messages and answered else None


def _passed_over(call: Payload) -> str | None:
    if call.status == "failure" or call.cache_hit:
        return "cache hit" if call.cache_hit else "failed call"
    if (opening := _opening(call)) in WITHHELD:
        return "call logged without its content"
    cut = any(isinstance(text, str) and text.endswith(TRUNCATED) for text in (opening, call.response))
    return "call that its logger truncated" if cut else None


def _facts(call: Payload, session_id: str, line: Line) -> Iterator[Record]:
    request = request_of(call.messages, call.model_parameters or {}, call.call_type in ANTHROPIC)
    started, ended = _time(call.started), call.ended and _time(call.ended)
    time, flags = (
        started.replace(tzinfo=started.tzinfo or UTC),
        {*request.flags, *["utc_assumed"] * (not started.tzinfo)},
    )
    # The rest of the payload holds emails, addresses and key hashes.
    raw: dict[str, Any] = {"call_type": call.call_type, "response_cost": call.response_cost, **cached_tokens(call)}
    fields = {
        "inference_call_id": f"{GATEWAY}:{call.id}",
        "session_id": session_id,
        "gateway_provider": GATEWAY,
        "model_provider": call.custom_llm_provider,
        "model": call.model or None,
        "input_messages": encoded(request.pieces),
        "output_messages": _outputs(call.response),
        "input_tokens": call.prompt_tokens,
        "output_tokens": call.completion_tokens,
        "duration_ms": ended
        and max(0, round((ended.replace(tzinfo=ended.tzinfo or UTC) - time).total_seconds() * 1000)),
        "model_call_id": call.id,
        "observed_at": time,
        "raw": call_raw(GATEWAY, flags, request.tools, **raw),
    }
    if request.tools:
        yield request.tools.record(time, line)
    yield Record("inference_calls", fields, line, marks=(str(time.timestamp()),))


class _Log:
    """A trace that looks random is a session once a second call has it. Until then its call waits."""

    def __init__(self) -> None:
        self._shared: set[str] = set()
        self._waiting: dict[str, tuple[Payload, list[Record], Line]] = {}
        self._size = 0

    def take(self, record: dict[str, Any], line: Line) -> Iterator[Reading]:
        logged = msgspec.convert(record, Payload, strict=False)
        kind, why = logged.call_type, _passed_over(logged)
        call = logged if kind in CHATS else _unwrapped(logged) if kind == PASS_THROUGH else None
        if why or not call:
            yield Ignored(f"{GATEWAY} {why or f'call of type {kind}'}")
        elif session_id := named_session(call):
            yield from _facts(call, session_id, line)
        elif call.trace_id and call.trace_id.strip():
            yield from self._traced(call, call.trace_id, line)
        else:
            yield Unreadable("no_session", NO_SESSION, line, "inference_calls")

    def _traced(self, call: Payload, trace: str, line: Line) -> Iterator[Reading]:
        facts = list(_facts(call, trace, line))
        if trace in self._shared:
            yield from facts
        elif trace not in self._waiting:
            self._waiting[trace], self._size = (call, facts, line), self._size + len(line.text)
            yield from self.give_up(keep=MAX_RECORD_BYTES)
        elif (self._waiting[trace][0].id, self._waiting[trace][0].started) == (call.id, call.started):
            yield Unreadable("no_session", NO_SESSION, line, "inference_calls")  # logged twice
        else:
            self._shared.add(trace)
            yield from (*self._release(trace)[0], *facts)

    def _release(self, trace: str) -> tuple[list[Record], Line]:
        _, facts, line = self._waiting.pop(trace)
        self._size -= len(line.text)
        return facts, line

    def give_up(self, keep: int = 0) -> Iterator[Unreadable]:
        while self._size > keep:
            yield Unreadable("no_session", NO_SESSION, self._release(next(iter(self._waiting)))[1], "inference_calls")


def read(source: Source) -> Iterator[Reading]:
    """A proxy that prints its payloads mixes them with its other output."""
    log, others = _Log(), 0

    def is_payload(line: Line | Unreadable) -> bool:
        nonlocal others
        others += (other := isinstance(line, Line) and not re.match(rb"\s*\{", line.text))
        return not other

    payloads = replace(source, lines=filter(is_payload, source.lines))
    yield from each_list_once(read_objects(payloads, GATEWAY, log.take, _decode))
    yield from log.give_up()
    yield from [Ignored(f"{GATEWAY} line of other output")] * others


READER = Reader(GATEWAY, recognises, read)
