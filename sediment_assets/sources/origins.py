"""The fact by which sessions that share history are found."""

from datetime import datetime

from sediment_assets.facts.records import Line, Record
from sediment_assets.shapes.text import fingerprint


def origin(session_id: str, origin_id: str, time: datetime, line: Line) -> Record:
    fields = {"session_id": session_id, "origin_id": origin_id}
    return Record("session_origins", fields | {"link_id": f"origin:{fingerprint(fields)}", "captured_at": time}, line)
