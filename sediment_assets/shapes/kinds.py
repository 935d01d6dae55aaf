"""A contract's fields, reduced to what storing and writing them needs."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import polars as pl

from sediment_assets.shapes.shape import Shape, Stamp, Stored

TIME = pl.Datetime("us", "UTC")
_SCALARS: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    bytes: pl.Binary(),
    datetime: TIME,
}


@dataclass(frozen=True)
class Kind:
    """A column type. A list has an `item`, and a struct has `fields`."""

    dtype: pl.DataType
    marks: tuple[Stored | Stamp, ...] = ()
    item: "Kind | None" = None
    fields: dict[str, "Kind"] = field(default_factory=dict)
    constant: str | int | None = None

    @property
    def stamp(self) -> Stamp | None:
        return next((mark for mark in self.marks if isinstance(mark, Stamp)), None)

    @property
    def holds_stamp(self) -> bool:
        inner = [self.item] if self.item else self.fields.values()
        return bool(self.stamp) or any(kind.holds_stamp for kind in inner)


def _kind(annotation: Any, metadata: tuple[Any, ...] = ()) -> Kind:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kind(arguments[0], (*arguments[1:], *metadata))
    marks = tuple(mark for mark in metadata if isinstance(mark, Stored | Stamp))
    if Stored.JSON in marks:
        return Kind(pl.String(), marks)
    if Stored.MESSAGE in marks:
        return Kind(pl.Binary(), marks)
    if origin in (Union, UnionType):
        [present] = [argument for argument in arguments if argument is not NoneType]
        return replace(_kind(present, metadata), constant=None)
    if origin is Literal:
        return Kind(_SCALARS[type(arguments[0])], marks, constant=arguments[0] if len(arguments) == 1 else None)
    if origin is list:
        item = _kind(arguments[0])
        return Kind(pl.List(item.dtype), marks, item=item)
    if issubclass(annotation, Shape):
        return replace(kind_of(annotation), marks=marks)
    return Kind(_SCALARS.get(annotation, TIME), marks)


@cache
def kind_of(shape: type[Shape]) -> Kind:
    fields = {name: _kind(info.annotation, tuple(info.metadata)) for name, info in shape.model_fields.items()}
    return Kind(pl.Struct({name: kind.dtype for name, kind in fields.items()}), fields=fields)


def schema_of(shape: type[Shape]) -> pl.Schema:
    """The columns of a table of that shape."""
    return pl.Schema({name: kind.dtype for name, kind in kind_of(shape).fields.items()})
