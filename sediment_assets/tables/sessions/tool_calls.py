"""Every tool call of a session, in order, with what its result says."""

import json
from typing import Any

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, each_text
from sediment_assets.frames import CALL, attach
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import escape
from sediment_assets.sources.results import Status
from sediment_assets.sources.vocabulary import command_of, edits_of, process_of, result_of


class ToolCall(Shape):
    session_id: str
    position: int = about("Its place among the session's tool calls, from 0.")
    thread: str = about("The first call of its unbroken conversation. A subagent or a compaction starts another.")
    inference_call_id: str
    observed_at: Time
    tool_call_id: str
    tool: str
    paths: list[str] = about("The files that it edits, as it names them.")
    command: str | None = about("The shell command that it runs.")
    asks_after: str | None = about("The running command whose further output it fetches.")
    status: Status | None = about("Null if no later request holds its result.")
    process: str | None = about("The name of the command that it left running.")
    answered_in: str | None = about("The first call whose request holds its result.")
    said_in: bytes = about("The hash of the message that holds it.")
    result_in: bytes | None = about("The hash of the message that holds its result.")


_COLUMNS = schema_of(ToolCall)
_ASKED = pl.Struct({name: _COLUMNS[name] for name in ("tool_call_id", "tool", "paths", "command", "asks_after")})
_ANSWERED = pl.Struct({name: _COLUMNS[name] for name in ("tool_call_id", "status", "process")})
_READ = pl.Schema({"hash": pl.Binary(), "asked": pl.List(_ASKED), "answered": pl.List(_ANSWERED)})


def _asked(part: Row) -> Row:
    tool, arguments = part["name"], part["arguments"]
    return {
        "tool_call_id": part["id"],
        "tool": escape(tool),
        "paths": [escape(edit.path) for edit in edits_of(tool, arguments)],
        "command": escape(command_of(tool, arguments) or "") or None,
        "asks_after": escape(process_of(tool, arguments) or "") or None,
    }


def _answered(part: Row) -> Row:
    result = result_of(part["result"])
    return {"tool_call_id": part["id"], "status": result.status, "process": result.process}


def _read(digest: bytes, parts: list[Row]) -> Row:
    asked = [_asked(part) for part in parts if part["type"] == "tool_call"]
    return {"hash": digest, "asked": asked, "answered": [_answered(part) for part in parts if "result" in part]}


def part_of(message: str, tool_call_id: str, key: str) -> Any:
    """The `arguments` or the `result` of a tool call, from the text of the message that holds them."""
    return next(part[key] for part in json.loads(message)["parts"] if key in part and part["id"] == tool_call_id)


@step(ToolCall, scope="session")
def tool_calls(
    inference_calls: pl.DataFrame, turns: pl.DataFrame, messages: Messages, upstream: Upstream
) -> pl.DataFrame:
    """Each tool call in common terms, and the `status` of its result. Empty under Sediment 0.6.1's rules."""
    calls = (inference_calls.clear() if upstream else inference_calls).select(CALL, "observed_at", "output_messages")
    calls = calls.join(turns, on=CALL).sort("session_id", "observed_at", CALL).with_row_index("order")
    calls = calls.with_columns(thread=pl.first(CALL).over("session_id", "segment"))
    hashes = pl.concat(calls[column].explode() for column in ("output_messages", "new_messages"))
    read = pl.DataFrame([_read(key, json.loads(text)["parts"]) for key, text in each_text(hashes, messages)], _READ)

    def parts(column: str, side: str, *kept: str) -> pl.DataFrame:
        rows = calls.select("session_id", "order", CALL, *kept, hash=column).explode("hash")
        rows = attach(rows, read.select("hash", side), "hash").explode(side).unnest(side)
        return rows.drop_nulls("tool_call_id").unique(["order", "tool_call_id"], keep="last", maintain_order=True)

    asked = parts("output_messages", "asked", "thread", "observed_at").rename({"hash": "said_in"})
    answered = parts("new_messages", "answered").rename({"hash": "result_in", CALL: "answered_in"})
    rows = asked.join_asof(  # since some providers repeat ids
        answered,
        on="order",
        by=["session_id", "tool_call_id"],
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    return rows.with_columns(position=pl.int_range(pl.len()).over("session_id")).drop("order")
