"""What the session-end hook of Sediment 0.6.1, `sediment transcript`, sends as OTLP logs: a fact in each event."""

from datetime import datetime
from typing import Any

from sediment_assets.facts.agent import BY_TELEMETRY
from sediment_assets.facts.catalog import FACTS
from sediment_assets.facts.records import Line, Record
from sediment_assets.shapes.text import fingerprint

EVENTS = {
    "sediment.rejected_edit": "rejected_edits",
    "sediment.retry_linkage": "retry_linkages",
    "sediment.edit_observation": "edit_observations",
}
_RENAMED = {"session.id": "session_id", "agent": "agent_harness", "tool_use_id": "call_id"}
_COUNTS = ("external_lines_added", "external_lines_removed")
_AS_NAMED = (
    *("file_path", "tool_name", "proposed", "rejected_call_id", "accepted_call_id"),
    *("applied_text", "observed_file_text", *_COUNTS),
)


def hook_fact(name: str, values: dict[str, Any], time: datetime, line: Line) -> Record:
    """The hook sends a session's events again when it is resumed, so an id leaves out what may have changed."""
    shape = FACTS[table := EVENTS[name]]
    given = {_RENAMED.get(key, key): value for key, value in values.items() if key in (*_RENAMED, *_AS_NAMED)}
    fields = {key: int(value) if key in _COUNTS else value for key, value in given.items() if key in shape.model_fields}
    event = fingerprint({key: value for key, value in fields.items() if key.endswith(("_id", "_harness"))})
    raw = {"source": "otlp", "event": name, "tool_name": values.get("tool_name")}
    known = {shape.id_field: f"{BY_TELEMETRY}{table}:{event}", "occurred_at": time, "captured_at": time, "raw": raw}
    return Record(table, fields | known, line)
