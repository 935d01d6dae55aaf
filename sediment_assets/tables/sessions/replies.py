"""What each call's response says, worked out once per distinct message."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, ToolCallPart, each_text
from sediment_assets.frames import BY_TIME, CALL, Derived, field_of_each
from sediment_assets.shapes.codec import Row, row_maker
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import escape


class _Said(Shape):
    hash: bytes
    text: str | None
    tool_calls: list[ToolCallPart]
    answered: bool


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value if isinstance(value, list) else (value[key] for key in sorted(value)):
            yield from strings_in(item)


def _reply(digest: bytes, parts: list[Row]) -> Row:
    scored = [part.get("arguments") or (part["type"] == "text" and part["content"]) for part in parts]
    return {
        "hash": digest,
        "text": escape("\n".join(filter(None, strings_in(scored)))) or None,
        "tool_calls": [row_maker(ToolCallPart)(part) for part in parts if part["type"] == "tool_call"],
        "answered": any(part.get("content") != "" for part in parts),
    }


class CallName(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    call_ids: list[str]


class Reply(CallName):
    completion: str
    tool_calls: list[ToolCallPart]
    answered: bool


@step(Reply, scope="session", order=BY_TIME)
def replies(inference_calls: pl.DataFrame, messages: Messages) -> Derived:
    """Each call's `completion` text, `tool_calls`, the ids that a decision can name, and whether it `answered`."""
    calls = inference_calls.select(CALL, "session_id", "observed_at", "model_call_id")
    outputs = inference_calls.select(CALL, hash="output_messages").explode("hash", empty_as_null=True)
    said = [_reply(digest, json.loads(text)["parts"]) for digest, text in each_text(outputs["hash"], messages)]
    read = pl.DataFrame(said, schema_of(_Said))
    by_call = (
        outputs.join(read, on="hash", how="left", maintain_order="left")
        .group_by(CALL)
        .agg(
            completion=pl.col("text").str.join("\n"),
            tool_calls=pl.col("tool_calls").explode(keep_nulls=False),
            answered=pl.col("answered").any(),
        )
    )
    aliases = pl.concat_list(field_of_each("tool_calls", "id"), "model_call_id").list.drop_nulls()
    rows = calls.join(by_call, on=CALL).with_columns(call_ids=aliases.list.unique().list.sort())
    return Derived(rows.drop("model_call_id").sort(BY_TIME))


@step(CallName, scope="session", order=BY_TIME)
def call_names(replies: pl.DataFrame) -> pl.DataFrame:
    """Each call's time and the ids that a decision can name, without text, for the steps that read every call."""
    return replies.select(*CallName.model_fields)
