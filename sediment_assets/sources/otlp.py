"""OpenTelemetry logs as OTLP/JSON: what Claude Code, Codex, Copilot and a session-end hook report of edits."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec

from sediment_assets.facts.agent import Witness
from sediment_assets.facts.records import Ignored, Line, Reading, Record, Source, Unreadable
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.claude_code.vocabulary import NEW_TEXT, edited_path
from sediment_assets.sources.codex.vocabulary import PATCH_TOOL, patched_files
from sediment_assets.sources.hook_events import EVENTS, hook_fact
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.reader import Reader
from sediment_assets.sources.wire import arguments_of

ACCEPTS = ("accept", "approve", "true")
REFUSALS = ("reject", "denied", "deny", "decline", "abort", "false")
"""How verdicts start. Codex adds their scope, as in `approved_for_session` or `approvedforsession`."""
PEOPLE = {"user", "user_temporary", "user_permanent", "user_reject", "user_abort"}
COPILOT_GESTURES = ("copilot_chat.edit.feedback", "copilot_chat.edit.hunk.action", "copilot_chat.inline.done")
Fields = dict[str, Any]


class Attribute(msgspec.Struct):
    key: str
    value: Fields = {}


class Attributed(msgspec.Struct, rename="camel"):
    """A resource, or a log record."""

    attributes: list[Attribute] = []
    body: Fields | None = None
    event_name: str | None = None
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0

    @property
    def values(self) -> Fields:
        return {each.key: value for each in self.attributes for value in each.value.values()}


class Scope(msgspec.Struct, rename="camel"):
    log_records: list[Any] = []


class Logs(msgspec.Struct, rename="camel"):
    resource: Attributed = msgspec.field(default_factory=Attributed)
    scope_logs: list[Scope] = []


def recognises(source: Source) -> bool:
    return any(record.keys() & {"resourceLogs", "resourceMetrics", "resourceSpans"} for record in source.head)


def _verdict(word: Any) -> bool | None:
    word = str(word).lower()
    return True if word.startswith(ACCEPTS) else False if word.startswith(REFUSALS) else None


def _tool_event(harness: str, event: str, values: Fields) -> Iterator[Fields]:
    """A decision names no file, and a result no person. Either may come first, so they are joined after storage."""
    tool, source = str(values.get("tool_name")), str(values.get("source")).lower()
    ids = ("conversation.id", "call_id") if harness == "codex" else ("session.id", "tool_use_id")
    common = {"agent_harness": harness, "session_id": values.get(ids[0]), "call_id": values.get(ids[1])}
    arguments = arguments_of(values.get("tool_input") or values.get("arguments"))
    if event == "tool_decision" and tool in (*NEW_TEXT, PATCH_TOOL):
        verdict = {"accepted": _verdict(values.get("decision")), "explicit": source in PEOPLE}
        yield common | verdict | {"witness": Witness.OTLP_DECISION, "raw": {"tool_name": tool, "decided_by": source}}
    elif event == "tool_result" and _verdict(values.get("success")) and tool != "exec":  # its patches have events
        path = tool in NEW_TEXT and edited_path(arguments)
        for file in [path] if path else patched_files(tool, arguments):
            yield common | {"witness": Witness.OTLP_RESULT, "file_path": file, "raw": {"tool_name": tool}}


def _copilot_event(name: str, values: Fields) -> Iterator[Fields]:
    common = {
        "agent_harness": "copilot",
        "session_id": values.get("session.id"),
        "call_id": values.get("request_id") or None,
        "file_path": values.get("copilot_chat.file.relative_path", ""),
        "interaction_mode": "inline"
        if "inline" in f"{name} {values.get('edit_source')} {values.get('edit_surface')}"
        else "agent",
    }
    if name in COPILOT_GESTURES:
        yield common | {"accepted": _verdict(values.get("outcome", values.get("accepted"))), "explicit": True}
    elif name == "copilot_chat.edit.survival":
        score, delay = values.get("survival_rate_four_gram"), values.get("time_delay_ms")
        yield common | {"edit_retention_score": score, "observation_delay_ms": delay}


def _time(name: str, entry: Attributed) -> tuple[int, datetime]:
    if not (nanoseconds := entry.time_unix_nano or entry.observed_time_unix_nano):
        raise ValueError(f"{name} has no time")
    return nanoseconds, datetime.fromtimestamp(0, UTC) + timedelta(microseconds=nanoseconds // 1000)


def _event(entry: Attributed, resource: Fields, line: Line) -> Iterator[Reading]:
    values = resource | entry.values
    names = [
        str(name)
        for name in ((entry.body or {}).get("stringValue"), values.get("event.name"), entry.event_name)
        if name
    ]
    if hooked := next((name for name in names if name in EVENTS), None):
        yield hook_fact(hooked, values, _time(hooked, entry)[1], line)
        return
    name = next((name for name in names if name.startswith(("claude_code.", "codex.", "copilot_chat."))), "")
    client, _, event = name.partition(".")
    found = (
        _copilot_event(name, values)
        if client == "copilot_chat"
        else _tool_event(client.replace("_", "-"), event, values)
    )
    if not (decisions := [each for each in found if each.get("accepted", True) is not None]):
        yield Ignored(
            f"otlp {name.split()[0]} without a verdict on an edit" if name else "otlp event of another program"
        )
    for decision in decisions:
        nanoseconds, time = _time(name, entry)
        if not decision["session_id"]:
            raise ValueError(f"{name} has no session id")
        fields: Fields = {"file_path": "", "accepted": True, "explicit": False, "interaction_mode": "agent", **decision}
        fields["decision_id"] = f"{fields.pop('witness', 'copilot:decision:')}{fingerprint(name, nanoseconds, fields)}"
        fields["raw"] = {"source": "otlp", "event": name} | fields.get("raw", {})
        fields["raw"] |= {"for_session": True} if str(values.get("decision")).lower().endswith("session") else {}
        times = {"occurred_at": time, "captured_at": time}
        yield Record("developer_decisions", fields | times, line, marks=(fields["decision_id"],))


def _without_people(entry: Any) -> bytes:
    """A log record as a reject keeps it."""
    if isinstance(entry, dict) and isinstance(attributes := entry.get("attributes"), list):
        kept = [
            each for each in attributes if not (isinstance(each, dict) and str(each.get("key")).startswith("user."))
        ]
        entry = entry | {"attributes": kept}
    return json.dumps(entry).encode()


def _take(batch: Fields, line: Line) -> Iterator[Reading]:
    if "resourceLogs" not in batch:
        yield Ignored("otlp batch of metrics or traces, not logs")
    for logs in msgspec.convert(batch.get("resourceLogs", []), list[Logs]):
        for entry in (entry for scope in logs.scope_logs for entry in scope.log_records):
            own = Line(line.number, _without_people(entry))
            try:
                yield from _event(msgspec.convert(entry, Attributed, strict=False), logs.resource.values, own)
            except (ValueError, OverflowError, TypeError) as error:
                yield Unreadable("invalid_record", f"not a valid otlp record: {error}", own)


READER = Reader("otlp", recognises, partial(read_objects, name="otlp", take=_take))
