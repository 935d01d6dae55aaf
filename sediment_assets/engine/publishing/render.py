"""Join text into finished rows, in bounded batches: as JSON lines, or as Arrow for a table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sediment_assets.chat.strict import Mapper
from sediment_assets.engine.publishing.marking import with_marks
from sediment_assets.engine.publishing.redacting import Redactor
from sediment_assets.facts.messages import PAYLOAD_ROWS, Messages
from sediment_assets.shapes.codec import PLAIN, Style, as_captured, json_writer
from sediment_assets.shapes.conform import Origin, conform, hashes_in
from sediment_assets.shapes.kinds import Kind, kind_of
from sediment_assets.shapes.measures import measured
from sediment_assets.shapes.shape import Shape

ROW_GROUP_BYTES = 2**26  # as a reader sees it, with every repeat of a message spelled out
BATCH_BYTES = 2**24  # of rows that still refer to their messages
WHOLE_CHAT_BYTES = 2**18  # in place of BATCH_BYTES, where rows share no message and so each hash stands for new text


def _batches(rows: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    return rows.iter_slices(max(1, int(rows.height * size / (rows.estimated_size() + 1))))


def _spelled(values: pa.Array, kind: Kind, texts: Callable[[pl.Series], Mapping[bytes, str]]) -> pa.Array:
    """Put each message's JSON where its hash stands in for it. Each distinct text is held once."""
    if "binary" not in str(values.type) or kind.dtype == pl.Binary:
        return values
    if kind.item:
        offsets = pc.cumulative_sum(pa.concat_arrays([pa.array([0]), values.value_lengths().fill_null(0)]))
        return pa.LargeListArray.from_arrays(
            offsets, _spelled(values.flatten(), kind.item, texts), mask=values.is_null()
        )
    if kind.fields:
        columns = [
            _spelled(column, field, texts) for column, field in zip(values.flatten(), kind.fields.values(), strict=True)
        ]
        return pa.StructArray.from_arrays(columns, list(kind.fields), mask=values.is_null())
    hashes = values.dictionary_encode()
    found = texts(pl.Series(hashes.dictionary))
    spelled = [as_captured(found[digest]) for digest in hashes.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(hashes.indices, pa.array(spelled, pa.large_string()))


def _shared_strings(lists: list[list[str]]) -> pa.Array:
    """A list column that holds each distinct text once."""
    places: dict[str, int] = {}
    indices = pa.array([places.setdefault(text, len(places)) for texts in lists for text in texts], pa.int32())
    offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
    return pa.ListArray.from_arrays(
        offsets, pa.DictionaryArray.from_arrays(indices, pa.array(list(places), pa.string()))
    )


@dataclass(frozen=True)
class Renderer:
    shape: type[Shape]
    origin: Origin
    messages: Messages
    mapper: type[Mapper] | None = None
    measures: bool = False
    """Whether it fills in `content_hash` and `chars`."""

    @property
    def _chat(self) -> str:
        """The column that the mapper fills: a call's prompt, or a whole conversation."""
        return "messages" if "messages" in self.shape.model_fields else "prompt"

    @property
    def _batch_bytes(self) -> int:
        return WHOLE_CHAT_BYTES if self._chat == "messages" else BATCH_BYTES

    def _shaped(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with the shape's columns, and with hashes still in the place of messages."""
        unresolved = {name for name in (self._chat, "raw") if rows.schema.get(name) == pl.List(pl.Binary)}
        return conform(rows, self.shape, self.origin, keep=unresolved)

    def _finished(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.messages.rows(self._shaped(rows)) if isinstance(self.messages, Redactor) else self._shaped(rows)

    def _prompts(self, batch: pl.DataFrame) -> list[list[str]]:
        assert self.mapper
        mapper = self.mapper.of(self.messages, batch[self._chat].explode())
        chats = [mapper.prompt(hashes).texts for hashes in batch[self._chat].to_list()]
        return list(map(with_marks, chats, batch["marks"].to_list())) if "marks" in batch else chats

    def lines(self, rows: pl.DataFrame, style: Style = PLAIN) -> Iterator[str]:
        """Each row as JSON text, in order."""
        for batch in _batches(self._finished(rows), self._batch_bytes):
            hashes = hashes_in(batch.drop(self._chat, "raw", strict=False).to_struct())
            write = json_writer(self.shape, style, self.messages.texts(hashes))
            if self.mapper:
                plans = batch.drop(self._chat).iter_rows(named=True)
                yield from (
                    write(row | {self._chat: texts}) for row, texts in zip(plans, self._prompts(batch), strict=True)
                )
            elif batch.schema.get("raw") == pl.List(pl.Binary):
                for calls in batch.iter_slices(PAYLOAD_ROWS):
                    payloads = zip(
                        calls.drop("raw").iter_rows(named=True), self.messages.payloads(calls["raw"]), strict=True
                    )
                    yield from (write(row | {"raw": payload}) for row, payload in payloads)
            else:
                yield from map(write, batch.iter_rows(named=True))

    def row_groups(self, rows: pl.DataFrame) -> Iterator[pa.Table]:
        """The rows for a Delta table."""
        groups = self._spelled_groups(rows)
        return map(measured, groups) if self.measures else groups

    def _spelled_groups(self, rows: pl.DataFrame) -> Iterator[pa.Table]:
        """Those of a session lie together, so that their prompts compress well."""
        if self.mapper is None:
            for batch in _batches(self._finished(rows), BATCH_BYTES):
                whole = _spelled(batch.to_struct().rechunk().to_arrow(), kind_of(self.shape), self.messages.texts)
                yield pa.Table.from_struct_array(whole)
            return
        for batch in _batches(self._finished(rows.sort("session_id", maintain_order=True)), self._batch_bytes):
            prompts = self._prompts(batch)
            sizes = pl.Series([sum(map(len, texts)) for texts in prompts])
            start = 0
            for count in (sizes.cum_sum() // ROW_GROUP_BYTES).unique_counts():
                group = batch.slice(start, count).drop(self._chat).rechunk().to_arrow()
                yield group.add_column(
                    batch.get_column_index(self._chat), self._chat, _shared_strings(prompts[start : start + count])
                )
                start += count
