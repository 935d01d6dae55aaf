"""What every profile does to a chat row: its tools, the form that a template takes, its length and its labels."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import polars as pl
import pyarrow as pa

from sediment_assets.chat.strict import Unmappable
from sediment_assets.chat.tools import Offered
from sediment_assets.errors import InputError
from sediment_assets.export.profiles.fitting import Budget, Skipped, fitted_prompt, windows
from sediment_assets.export.profiles.labels import TOKENS
from sediment_assets.export.profiles.reshaping import with_content
from sediment_assets.export.profiles.templates import REASONING_KEYS, Template, load_tokenizer
from sediment_assets.export.progress import Progress
from sediment_assets.shapes.codec import Row

RESPONSES = ("completion", "chosen", "rejected")
CHATS = ("prompt", "messages", *RESPONSES)
LENGTHS = ("tokens", "dropped_turns")
BATCH_ROWS = 32
_ASKED = ("completion_id", "rejected_completion_id", "chosen_completion_id")
_SAID = ("role", "content", "thinking", "tool_calls", "name", "tool_call_id")
_JSON, _NUMBERS = pa.list_(pa.json_()), pa.list_(pa.int32())


def chats_of(schema: pl.Schema) -> list[str]:
    """A user's table may use these names for something else, so only one with our further columns has any."""
    ours = "tools" in schema and "metadata" in schema
    return [name for name in CHATS if ours and schema.get(name) == pl.List(pl.String)]


def is_supervised(schema: pl.Schema) -> bool:
    return chats_of(schema) in (["messages"], ["prompt", "completion"]) and "label" not in schema


def _spans_turns(schema: pl.Schema) -> bool:
    """Whether other text stands between the answers of a row: a conversation, or a completion of several calls."""
    metadata = schema.get("metadata")
    several = isinstance(metadata, pl.Struct) and "inference_call_ids" in metadata.to_schema()
    return is_supervised(schema) and ("messages" in schema or several)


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


def _column(name: str, kind: pa.DataType, rows: list[Row]) -> pa.Array:
    if kind != _JSON:
        return pa.array([row[name] for row in rows], kind)
    items = (row[name] if name == "tools" else map(with_content, row[name]) for row in rows)
    return pa.array([list(map(json.dumps, listed)) for listed in items], pa.list_(pa.string())).cast(_JSON)


@dataclass
class Preparation:
    offered: Offered = field(default_factory=dict)
    budget: Budget | None = None
    reasoning_key: str = REASONING_KEYS[0]
    developer_as_system: bool = False
    for_trl: bool = False
    """TRL reads no marks. So without a tokenizer to label a conversation, each marked turn becomes a completion."""
    tokens_only: bool = False
    spans_turns: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_turns: list[Row] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        schema: pl.Schema,
        *,
        tokenizer: Any = None,
        max_tokens: int | None = None,
        reasoning_key: str | None = None,
        developer_as_system: bool = False,
        reasoning_loss: bool = True,
    ) -> Self:
        """From a user's options, for a table with this schema."""
        if max_tokens is not None and (tokenizer is None or max_tokens < 1):
            raise InputError("a budget of tokens must be positive, and needs a tokenizer")
        if not (reasoning_loss or (tokenizer is not None and is_supervised(schema))):
            raise InputError("to take no loss on reasoning needs a tokenizer, and a table of supervised examples")
        template = None if tokenizer is None else Template(load_tokenizer(tokenizer), reasoning_key)
        return cls(
            budget=Budget(template, max_tokens, reasoning_loss) if template else None,
            reasoning_key=template.reasoning_key if template else reasoning_key or REASONING_KEYS[0],
            developer_as_system=developer_as_system,
            spans_turns=_spans_turns(schema),
        )

    @property
    def _labels_prompts(self) -> bool:
        """Otherwise the trainer finds the completion itself."""
        return self.tokens_only or bool(self.budget and not self.budget.reasoning_loss)

    def _message(self, message: Row) -> Row:
        said = {self.reasoning_key if key == "thinking" else key: message[key] for key in message if key in _SAID}
        said |= {"role": "system"} if self.developer_as_system and said["role"] == "developer" else {}
        return with_content(said) if self.budget else said

    def _conversation(self, row: Row, tools: list[Row]) -> Iterator[Row]:
        stored = row.get("messages") or [*(said | {"train": False} for said in row["prompt"]), *row["completion"]]
        messages = list(map(self._message, stored))
        marks = {at: said.get("train", True) for at, said in enumerate(stored) if said["role"] == "assistant"}
        marked = [place for place, train in marks.items() if train]
        if self.budget:
            for window in windows(self.budget, messages, marked, tools):
                if isinstance(window, Skipped):
                    self.skipped[window.reason] += 1
                    self.skipped_turns.append(
                        {"completion_id": row["metadata"].get("completion_id")} | window._asdict()
                    )
                else:
                    yield window
        elif self.for_trl:
            yield from ({"prompt": messages[:place], "completion": [messages[place]]} for place in marked)
        else:
            yield {
                "messages": [said | {"train": marks[at]} if at in marks else said for at, said in enumerate(messages)]
            }

    def _exchange(self, row: Row, tools: list[Row]) -> Row:
        prompt = list(map(self._message, row["prompt"]))
        responses = {name: list(map(self._message, row[name])) for name in RESPONSES if name in row}
        chat = {"prompt": prompt} | responses | ({"label": row["label"]} if "label" in row else {})
        return chat | (
            fitted_prompt(self.budget, prompt, responses, tools, self._labels_prompts) if self.budget else {}
        )

    def rows(self, row: Row) -> Iterator[Row]:
        """The columns that a model sees, and with a tokenizer their `LENGTHS`. A conversation may give several rows."""
        calls = (row["metadata"].get(name) for name in _ASKED)
        tools = row.get("tools") or next((self.offered[call] for call in calls if call in self.offered), [])
        chats = self._conversation(row, tools) if self.spans_turns else [self._exchange(row, tools)]
        return (chat | {"tools": self.budget.template.tools(tools) if self.budget else tools} for chat in chats)

    def _columns(self, chats: list[str]) -> dict[str, pa.DataType]:
        if whole := self.spans_turns:
            chats = ["prompt", "completion"] if self.for_trl and not self.budget else ["messages"]
        columns = {} if self.tokens_only else dict.fromkeys([*chats, "tools"], _JSON)
        if self.budget:
            columns |= dict.fromkeys(TOKENS if whole or self._labels_prompts else (), _NUMBERS)
            columns |= dict.fromkeys(LENGTHS, pa.int64()) | ({"trained_turns": _NUMBERS} if whole else {})
        return columns

    def table(self, rows: pl.DataFrame, prepared: list[tuple[int, Row]]) -> pa.Table:
        """The prepared columns, with messages and tools typed as JSON, beside their source rows' other columns."""
        chats, places = chats_of(rows.schema), pl.Series([place for place, _ in prepared], dtype=pl.UInt32)
        others = rows.drop(*chats, "tools").gather(places) if chats else rows
        table = others.to_arrow(compat_level=pl.CompatLevel.oldest())
        for place, (name, kind) in enumerate(self._columns(chats).items() if chats else ()):
            table = table.add_column(place, name, _column(name, kind, [chat for _, chat in prepared]))
        return table

    def _prepared(
        self, rows: Iterable[Row], chats: list[str], parse: Callable[[str], Row]
    ) -> Iterator[tuple[int, Row]]:
        for place, row in enumerate(rows):
            try:
                parsed = {name: list(map(parse, row[name])) for name in (*chats, "tools")}
                yield from ((place, chat) for chat in self.rows(row | parsed))
            except Unmappable as reason:
                self.skipped[str(reason)] += 1

    def batches(
        self, groups: Iterable[pl.DataFrame], progress: Progress, parse_int: Callable[[str], int] = int
    ) -> Iterator[pa.Table]:
        """None is empty. A table without messages stays as it is."""
        parse = json.JSONDecoder(parse_int=parse_int).decode
        for rows in filter(len, groups):
            if not (chats := chats_of(rows.schema)):
                yield self.table(rows, [])
                progress.advance(rows.height)
                continue
            prepared = self._prepared(progress.over(rows.iter_rows(named=True)), chats, parse)
            while batch := list(islice(prepared, BATCH_ROWS if self.budget or self.spans_turns else None)):
                yield self.table(rows, batch)
