"""Cut row groups so that the ranks of a training job get even shares by taking them in turn."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

RANKS = 8
ENOUGH_GROUPS = 256
"""A group that is no more than one in so many of its table stays whole, since cutting costs time and space."""


def _alone(values: pa.Array) -> pa.Array:
    """A slice, without the texts that only other rows have. Parquet would write its dictionary whole."""
    if pa.types.is_dictionary(values.type):
        used = values.indices.dictionary_encode()
        return pa.DictionaryArray.from_arrays(used.indices, values.dictionary.take(used.dictionary))
    if "dictionary" not in str(values.type):
        return values
    if isinstance(values, pa.StructArray):
        return pa.StructArray.from_arrays([*map(_alone, values.flatten())], values.type.names, mask=values.is_null())
    offsets = pc.subtract(values.offsets, values.offsets[0])
    items = values.values[values.offsets[0].as_py() : values.offsets[-1].as_py()]
    return type(values).from_arrays(offsets, _alone(items), mask=values.is_null())


def in_shares(groups: Iterable[pa.Table], table_rows: int) -> Iterator[pa.Table]:
    """Each group as one equal part for each rank. So the shares stay even, whichever files a build keeps."""
    for group in groups:
        if group.num_rows < max(RANKS, table_rows / ENOUGH_GROUPS):
            yield group
            continue
        for start, end in pairwise(round(group.num_rows * part / RANKS) for part in range(RANKS + 1)):
            columns = [_alone(column.combine_chunks()) for column in group[start:end].columns]
            yield pa.table(columns, schema=group.schema)
