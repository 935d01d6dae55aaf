"""The rows that hold a value that strict JSON cannot."""

import json

import polars as pl

from sediment_assets.chat.faults import first_fault
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, text_batches
from sediment_assets.frames import field_of_each
from sediment_assets.shapes.codec import json_writer
from sediment_assets.shapes.conform import Origin, conform, hashes_in
from sediment_assets.shapes.kinds import Kind, kind_of
from sediment_assets.shapes.shape import Shape, Stored

ROW_BATCH = 100


def _may_hold_fault(json_texts: pl.Expr) -> pl.Expr:
    without_pairs = json_texts.str.replace_all(r"\\(?:\\|ud[89ab]..\\ud[c-f])", "")
    return json_texts.str.contains(r"(?:^|[ \[])(?:NaN|-?Infinity)") | without_pairs.str.contains(r"\\ud[89a-f]")


def _suspect(value: pl.Expr, dtype: pl.DataType, kind: Kind, hashes: pl.Series) -> pl.Expr:
    """False for nearly every sound value, and never for a faulty one. `hashes` are the suspect messages."""
    if dtype == pl.Binary:
        return value.is_in(hashes.implode())
    if Stored.JSON in kind.marks:
        return _may_hold_fault(value)
    if isinstance(dtype, pl.List) and kind.item:
        return value.list.eval(_suspect(pl.element(), dtype.inner, kind.item, hashes)).list.any()  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        fields = pl.Schema(dtype.to_schema()).items()
        return pl.any_horizontal(_suspect(value.struct[name], d, kind.fields[name], hashes) for name, d in fields)
    if dtype.is_float():
        return ~value.is_finite()
    return value.str.contains("\ud7ff", literal=True) if Stored.ESCAPED in kind.marks else value.is_null() & False


class SuspectMessage(Shape):
    session_id: str
    hash: bytes


@step(SuspectMessage, scope="session")
def suspect_messages(segments: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """The messages of each session's turns that may hold such a value."""
    said = segments.select("session_id", hash=field_of_each("turns", "new_messages")).explode("hash").explode("hash")
    batches = (pl.DataFrame({"hash": list(t), "text": list(t.values())}) for t in text_batches(said["hash"], messages))
    found = pl.concat(
        [said["hash"].clear(), *(each.filter(_may_hold_fault(pl.col("text")))["hash"] for each in batches)]
    )
    return said.filter(pl.col("hash").is_in(found.implode())).unique().sort(pl.all())


def row_faults(
    rows: pl.DataFrame, shape: type[Shape], messages: Messages, suspect_messages: pl.DataFrame | None = None
) -> pl.Expr:
    """The first fault of each row, as it would be exported. Without `suspect_messages`, every message is read."""
    shaped = conform(rows, shape, Origin("", 0, "")).to_struct("row").to_frame()
    hashes = hashes_in(shaped["row"]) if suspect_messages is None else suspect_messages["hash"]
    suspects = shaped.with_row_index().filter(_suspect(pl.col("row"), shaped["row"].dtype, kind_of(shape), hashes))
    faults: list[str | None] = [None] * rows.height
    for batch in suspects.iter_slices(ROW_BATCH):
        write = json_writer(shape, messages=messages.texts(hashes_in(batch["row"])))
        for index, row in batch.iter_rows():
            faults[index] = first_fault(json.loads(write(row)))
    return pl.lit(pl.Series(faults, dtype=pl.String))
