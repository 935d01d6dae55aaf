"""What each call's response says, worked out once per distinct message."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from sediment_assets.engine.services import Memo
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, ToolCallPart
from sediment_assets.frames import Derived, field_of_each
from sediment_assets.shapes.codec import Row, row_maker
from sediment_assets.shapes.kinds import kind_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import escape

REPLY = pl.Schema(
    {
        "hash": pl.Binary(),
        "text": pl.String(),
        "tool_calls": pl.List(kind_of(ToolCallPart).dtype),
        "answered": pl.Boolean(),
    }
)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value if isinstance(value, list) else (value[key] for key in sorted(value)):
            yield from _strings(item)


def _reply(digest: bytes, parts: list[Row]) -> Row:
    scored = [part.get("arguments") or (part["type"] == "text" and part["content"]) for part in parts]
    return {
        "hash": digest,
        "text": escape("\n".join(filter(None, _strings(scored)))) or None,
        "tool_calls": [row_maker(ToolCallPart)(part) for part in parts if part["type"] == "tool_call"],
        "answered": any(part.get("content") != "" for part in parts),
    }


class Reply(Shape):
    inference_call_id: str
    session_id: str
    observed_at: Time
    completion: str
    tool_calls: list[ToolCallPart]
    answered: bool
    call_ids: list[str]


@step(Reply, scope="org")
def replies(inference_calls: pl.DataFrame, messages: Messages, memo: Memo) -> Derived:
    """Each call's `completion` text, `tool_calls`, the ids that a decision can name, and whether it `answered`."""

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        texts = messages.texts(new["hash"])
        return pl.DataFrame([_reply(digest, json.loads(text)["parts"]) for digest, text in texts.items()], REPLY)

    calls = inference_calls.select("inference_call_id", "session_id", "observed_at", "model_call_id")
    outputs = inference_calls.select("inference_call_id", hash="output_messages").explode("hash", empty_as_null=True)
    read = memo("replies", outputs.select("hash").drop_nulls(), REPLY, compute)
    by_call = (
        outputs.join(read, on="hash", how="left", maintain_order="left")
        .group_by("inference_call_id")
        .agg(
            completion=pl.col("text").str.join("\n"),
            tool_calls=pl.col("tool_calls").explode(keep_nulls=False),
            answered=pl.col("answered").any(),
        )
    )
    aliases = pl.concat_list(field_of_each("tool_calls", "id"), "model_call_id").list.drop_nulls()
    rows = calls.join(by_call, on="inference_call_id").with_columns(call_ids=aliases.list.unique().list.sort())
    return Derived(rows.drop("model_call_id").sort("observed_at", "inference_call_id"))
