"""Give the rows of a written file another generation's provenance. No text is rendered, or even spelled out."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sediment_assets.shapes.conform import Origin
from sediment_assets.shapes.kinds import Kind


def _stamped(values: pa.Array, kind: Kind, origin: Origin) -> pa.Array:
    if not kind.holds_stamp:
        return values
    if kind.stamp:
        return pa.array([origin.provenance(kind.stamp)], values.type).take(pa.repeat(0, len(values)))
    if kind.item:
        offsets = pc.cumulative_sum(
            pa.concat_arrays([pa.array([0]), values.value_lengths().fill_null(0).cast("int64")])
        )
        items = _stamped(values.flatten(), kind.item, origin)
        return pa.LargeListArray.from_arrays(offsets, items, mask=values.is_null())
    fields = [
        _stamped(field, inner, origin) for field, inner in zip(values.flatten(), kind.fields.values(), strict=True)
    ]
    return pa.StructArray.from_arrays(fields, list(kind.fields), mask=values.is_null())


def restamped(stream: IO[bytes], kind: Kind, origin: Origin) -> Iterator[pa.Table]:
    """Each row group. Texts stay in their dictionaries, so a message that many prompts repeat is handled once."""
    texts = [column.path for column in pq.ParquetFile(stream).schema if column.logical_type.type == "STRING"]
    file = pq.ParquetFile(stream, read_dictionary=texts)
    for number in range(file.num_row_groups):
        rows = file.read_row_group(number, use_threads=False)
        yield pa.table({name: _stamped(rows[name].chunk(0), field, origin) for name, field in kind.fields.items()})
