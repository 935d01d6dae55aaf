"""The `content_hash` and `chars` of finished rows. Each distinct value is read once, however many rows repeat it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sediment_assets.shapes.plain import PLAIN_COLUMNS
from sediment_assets.shapes.text import content_hash

PROVENANCE = "provenance"
_UNHASHED = {"row_id", "content_hash", "chars", PROVENANCE}
_UNCOUNTED = {*PLAIN_COLUMNS, "metadata", PROVENANCE}
_TEXT = pa.large_string()


def _each_distinct(values: pa.Array, measure: Callable[[Any], Any], dtype: pa.DataType) -> pa.Array:
    coded = values.dictionary_encode()
    return pa.array(map(measure, coded.dictionary.to_pylist()), dtype).take(coded.indices)


def _is_list(values: pa.Array) -> bool:
    return isinstance(values, pa.ListArray | pa.LargeListArray)


def _offsets(lists: pa.Array) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)])


def _fields(structs: pa.StructArray) -> dict[str, pa.Array]:
    return dict(zip(structs.type.names, structs.flatten(), strict=True))


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*(pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*parts, "")))


def _digest(value: str | bytes | float) -> str:
    return content_hash(value if isinstance(value, str | bytes) else repr(value)).hex()


def _members(fields: dict[str, pa.Array]) -> list[pa.Array]:
    """By name, and without those that are null, so that neither a new order nor a new, empty column changes a hash."""
    return [_joined(f"{name}:", _outline(fields[name]), ",").fill_null("") for name in sorted(fields)]


def _outline(values: pa.Array) -> pa.Array:
    """Each value as text, with a digest in the place of each scalar. Users store its hash, so it must not change."""
    if _is_list(values):
        items = _outline(values.flatten()).fill_null("")
        lists = pa.LargeListArray.from_arrays(_offsets(values), items, mask=values.is_null())
        return _joined("[", pc.binary_join(lists, pa.scalar(",", _TEXT)), "]")
    if isinstance(values, pa.StructArray):
        members = _members({name: field for name, field in _fields(values).items() if name != PROVENANCE})
        return pc.if_else(values.is_valid(), _joined("{", *members, "}"), None)
    return _each_distinct(values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values, _digest, _TEXT)


def _chars(values: pa.Array) -> np.ndarray | int:
    if _is_list(values):
        items = values.flatten()
        so_far = np.concatenate([[0], np.cumsum(np.broadcast_to(_chars(items), len(items)))])
        return np.asarray(np.diff(so_far[_offsets(values)]), np.int64)
    if isinstance(values, pa.StructArray):
        return sum(_chars(field) for name, field in _fields(values).items() if name != PROVENANCE)
    return np.asarray(_each_distinct(values, len, pa.int64()).fill_null(0)) if "string" in str(values.type) else 0


def measured(rows: pa.Table) -> pa.Table:
    """The rows, with their columns `content_hash` and `chars` filled in."""
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    outlines = _joined(*_members({name: column for name, column in columns.items() if name not in _UNHASHED}))
    chars = sum((_chars(columns[name]) for name in columns.keys() - _UNCOUNTED), np.zeros(len(rows), np.int64))
    return pa.table(columns | {"content_hash": pa.array(map(_digest, outlines.to_pylist()), _TEXT), "chars": chars})
