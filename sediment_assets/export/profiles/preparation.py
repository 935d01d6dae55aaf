"""What every profile does to a chat row: its tools, the names that templates expect, and its length."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa

from sediment_assets.chat.strict import Unmappable
from sediment_assets.chat.tools import Offered
from sediment_assets.errors import InputError
from sediment_assets.export.profiles.fitting import Budget, with_content
from sediment_assets.export.profiles.hosts import one_system_message
from sediment_assets.shapes.codec import Row

RESPONSES = ("completion", "chosen", "rejected")
CHATS = ("prompt", "messages", *RESPONSES)
LENGTHS = ("tokens", "dropped_turns")
_ASKED = ("completion_id", "rejected_completion_id", "chosen_completion_id")


def chats_of(schema: pl.Schema) -> list[str]:
    """A user's table may use these names for something else, so only one with our further columns has any."""
    ours = "tools" in schema and "metadata" in schema
    return [name for name in CHATS if ours and schema.get(name) == pl.List(pl.String)]


def split_of(schema: pl.Schema) -> pl.Expr:
    if "split" in schema:
        return pl.col("split")
    if isinstance(metadata := schema.get("metadata"), pl.Struct) and "split" in metadata.to_schema():
        return pl.col("metadata").struct["split"]
    raise InputError("this table has no split")


def narrow_integer(digits: str) -> int:
    """The JSON parser of `datasets` fails the whole file on a wider one."""
    if not -(2**63) <= (number := int(digits)) < 2**64:
        raise Unmappable("integer_too_large")
    return number


def _fitted(chat: Row, budget: Budget) -> Row:
    if "prompt" in chat:
        responses = [chat[name] for name in RESPONSES if name in chat]
        return chat | budget.fit(chat["prompt"], responses, chat["tools"])._asdict()
    *history, last = chat["messages"]
    kept, *lengths = budget.fit(history, [[last]], chat["tools"])
    return chat | {"messages": [*kept, last]} | dict(zip(LENGTHS, lengths, strict=True))


@dataclass
class Preparation:
    offered: Offered
    budget: Budget | None = None
    reasoning_key: str = "reasoning_content"
    developer_as_system: bool = False
    skipped: Counter[str] = field(default_factory=Counter)

    def _message(self, message: Row) -> Row:
        message = dict(message)
        if "thinking" in message:
            message[self.reasoning_key] = message.pop("thinking")
        return message | {"role": "system"} if self.developer_as_system and message["role"] == "developer" else message

    def row(self, row: Row) -> Row:
        """The columns that a model sees, and with a tokenizer their `LENGTHS`."""
        chat: Row = {name: list(map(self._message, row[name])) for name in CHATS if name in row}
        chat |= {"label": row["label"]} if "label" in row else {}
        calls = (row["metadata"].get(name) for name in _ASKED)
        chat["tools"] = row.get("tools") or next((self.offered[call] for call in calls if call in self.offered), [])
        if not self.budget:
            return chat
        try:
            return _fitted(chat, self.budget)
        except Unmappable as reason:
            if str(reason) != "template_refused":
                raise
        asked = "prompt" if "prompt" in chat else "messages"
        return _fitted(chat | {asked: one_system_message(chat[asked])}, self.budget)

    def batch(self, rows: pl.DataFrame, parse_int: Callable[[str], int] = int) -> pa.Table:
        """Rows of a table, with their messages and tools typed as JSON. A table without messages stays as it is."""
        if not (chats := chats_of(rows.schema)):
            return rows.to_arrow(compat_level=pl.CompatLevel.oldest())
        kept: dict[int, Row] = {}
        parse = json.JSONDecoder(parse_int=parse_int).decode
        for place, row in enumerate(rows.iter_rows(named=True)):
            try:
                kept[place] = self.row(row | {name: list(map(parse, row[name])) for name in (*chats, "tools")})
            except Unmappable as reason:
                self.skipped[str(reason)] += 1
        table = (
            rows.drop(*chats, "tools")
            .gather(pl.Series(list(kept), dtype=pl.UInt32))
            .to_arrow(compat_level=pl.CompatLevel.oldest())
        )
        for place, name in enumerate([*chats, "tools"]):
            items = (row[name] if name == "tools" else map(with_content, row[name]) for row in kept.values())
            texts = pa.array([list(map(json.dumps, listed)) for listed in items], pa.list_(pa.string()))
            table = table.add_column(place, name, texts.cast(pa.list_(pa.json_())))
        for name in LENGTHS if self.budget else ():
            table = table.append_column(name, pa.array([row[name] for row in kept.values()], pa.int64()))
        return table
