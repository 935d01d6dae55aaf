"""The messages of a call, as they were captured."""

from collections.abc import Hashable, Iterator
from typing import Annotated, Literal, Protocol

import polars as pl
from pydantic import Field

from sediment_assets.shapes.scalars import Content, Id, JsonObject, JsonValue
from sediment_assets.shapes.shape import Shape, Stored, about


class TextPart(Shape, schema="facts/text-part/v1"):
    """Text that the reader of a message sees."""

    type: Literal["text"] = about("The kind of part.")
    content: Content = about("The text.")


class ReasoningPart(Shape, schema="facts/reasoning-part/v1"):
    """What a model thought before it answered."""

    type: Literal["reasoning"] = about("The kind of part.")
    content: Content = about("The reasoning, where the provider shows it.")


class ToolCallPart(Shape, schema="facts/tool-call-part/v2"):
    """A model's request to run a tool."""

    type: Literal["tool_call"] = about("The kind of part.")
    id: Id = about("The id that the result and any decision refer to.")
    name: Content = about("The tool.")
    arguments: JsonObject = about("The tool's arguments, parsed.", default={})


class ToolCallResponsePart(Shape, schema="facts/tool-call-response-part/v2"):
    """What a tool returned."""

    type: Literal["tool_call_response"] = about("The kind of part.")
    id: Id = about("The tool call that this answers.")
    result: JsonValue = about("Any JSON value.")


Part = Annotated[TextPart | ReasoningPart | ToolCallPart | ToolCallResponsePart, Field(discriminator="type")]


class InferenceMessage(Shape, schema="facts/inference-message/v2"):
    """One message of a request or a response."""

    role: Content = about("Who wrote it: usually system, user, assistant or tool.")
    parts: list[Part] = about("Its content, in order.")
    finish_reason: Content | None = about("Why the model stopped, if the provider said.", default=None)


MessageRef = Annotated[InferenceMessage, Stored.MESSAGE]


class StoredMessage(Shape):
    """One distinct message. Calls refer to it by hash."""

    hash: bytes = about("The 16-byte BLAKE2b hash of `text`.")
    text: str = about("The redacted InferenceMessage, as ASCII JSON.")
    likeness: int = about("A hash that ignores finish_reason, key order and the spelling of numbers.")


class RawFragment(Shape):
    """One distinct piece of a call's `raw` payload."""

    hash: bytes = about("The 16-byte BLAKE2b hash of `text`.")
    text: str = about("A piece of ASCII JSON text. A call's pieces, joined in order, are its payload.")


class Messages(Hashable, Protocol):
    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        """The JSON text of each message."""

    def payloads(self, raws: pl.Series) -> list[str]:
        """The JSON text of each call's `raw`, given that column."""

    def likeness(self, hashes: pl.Series) -> pl.DataFrame:
        """`hash` and `likeness` of each distinct one of these messages."""


def text_batches(hashes: pl.Series, messages: Messages) -> Iterator[dict[bytes, str]]:
    """The text of each distinct message, a bounded number at a time."""
    for batch in hashes.drop_nulls().unique(maintain_order=True).to_frame().iter_slices(TEXT_ROWS):
        yield messages.texts(batch.to_series())


def each_text(hashes: pl.Series, messages: Messages) -> Iterator[tuple[bytes, str]]:
    return (item for texts in text_batches(hashes, messages) for item in texts.items())


def likenesses(lists: pl.Series, messages: Messages) -> pl.Series:
    """Lists of message hashes, as lists of numbers that are equal where the messages say the same."""
    likeness = messages.likeness(lists.explode())
    number = pl.element().replace_strict(likeness["hash"], likeness["likeness"], return_dtype=pl.Int64)
    return lists.list.eval(number).cast(pl.List(pl.Int64))  # Polars leaves the type as it is if all lists are empty


def call_batches(calls: pl.DataFrame, lengths: pl.Series) -> Iterator[pl.DataFrame]:
    """At least one slice, each of a bounded number of messages: a session's requests grow with its square."""
    start = 0
    for count in (lengths.cast(pl.Int64).cum_sum() // BATCH_MESSAGES).unique_counts().to_list() or [0]:
        yield calls.slice(start, count)
        start += count


def request_hashes(calls: pl.DataFrame, *further: str) -> pl.Series:
    """A hash of each call's `input_messages`, and of these columns. It is signed, since Delta has no other type."""
    batches = call_batches(calls.select("input_messages", *further), calls["input_messages"].list.len())
    return pl.concat(batch.hash_rows() for batch in batches).reinterpret(signed=True)


BATCH_MESSAGES = 2**20
PAYLOAD_ROWS = 200
TEXT_ROWS = 2000
