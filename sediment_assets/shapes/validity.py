"""Hold a frame against its shape. Each distinct value of a column is judged once, so every row can be."""

from collections.abc import Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from sediment_assets.shapes.kinds import TIME, Kind, kind_of
from sediment_assets.shapes.shape import Shape, Stored

BATCH_ROWS = 5000
_OPAQUE = {Stored.JSON, Stored.MESSAGE, Stored.ESCAPED}


def _members(annotation: Any) -> list[Any]:
    """The bare types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for argument in get_args(annotation) for member in _members(argument)]
    return [annotation]


@cache
def _adapter(annotation: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[annotation])


def _telling(values: pa.Array, kind: Kind) -> list[Any]:
    """A time can only be out of range, and is slow to convert. Polars converts the rest faster than Arrow does."""
    if kind.dtype == TIME:
        return [*pc.min_max(values).as_py().values()]
    return pl.Series(values.unique().drop_null()).to_list()


def _faults(path: str, values: pa.Array, annotation: Any, kind: Kind) -> Iterator[str]:
    members = _members(annotation)
    if values.null_count and NoneType not in members and Stored.OMITTED not in kind.marks:
        yield f"{path}: null"
    if values.null_count == len(values) or _OPAQUE.intersection(kind.marks):
        return
    present = next(member for member in members if member is not NoneType)
    if kind.item:
        yield from _faults(path, values.flatten(), get_args(present)[0], kind.item)
    elif kind.fields:
        for (name, field), column in zip(kind.fields.items(), values.drop_null().flatten(), strict=True):
            annotation = present.model_fields[name].rebuild_annotation()
            yield from _faults(f"{path}.{name}".removeprefix("."), column, annotation, field)
    else:
        try:
            _adapter(annotation).validate_python(_telling(values, kind))
        except ValidationError as error:
            yield f"{path}: {error.errors()[0]['type']}"


def invalid_fields(rows: pl.DataFrame, shape: type[Shape]) -> list[str]:
    """The fields in which some row breaks the shape, and how. Free text and JSON only have to be there."""
    batches = (batch.to_struct().to_arrow() for batch in rows.iter_slices(BATCH_ROWS))
    return sorted({fault for batch in batches for fault in _faults("", batch, shape, kind_of(shape))})


def faults_by_row(rows: pl.DataFrame, shape: type[Shape]) -> list[str | None]:
    """The first such field of each row. Rows are halved until the bad ones stand alone, since there are seldom any."""
    if not (faults := invalid_fields(rows, shape)) or rows.height == 1:
        return [faults[0] if faults else None] * rows.height
    return faults_by_row(rows[: rows.height // 2], shape) + faults_by_row(rows[rows.height // 2 :], shape)
