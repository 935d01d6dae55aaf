"""Give a step's frame the exact columns of its contract.

Steps leave out what only depends on the generation, so that their results can be reused by another one.
"""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from sediment_assets.shapes.kinds import Kind, kind_of
from sediment_assets.shapes.shape import Shape, Stamp

Scope = dict[str, tuple[pl.Expr, pl.DataType]]


@dataclass(frozen=True)
class Origin:
    """Whose rows these are, and of which generation."""

    org_id: str
    quarantine_revision: int
    policy_digest: str

    def provenance(self, stamp: Stamp) -> dict[str, str | int | None]:
        digest = self.policy_digest if stamp.digest == "policy" else stamp.digest
        return {
            "policy_version": stamp.version,
            "quarantine_revision": self.quarantine_revision,
            "policy_digest": digest,
        }


def _fitted(value: pl.Expr, dtype: pl.DataType, kind: Kind, origin: Origin) -> pl.Expr:
    unfinished = dtype != kind.dtype or kind.holds_stamp
    if unfinished and isinstance(dtype, pl.List) and kind.item:
        return value.list.eval(_fitted(pl.element(), dtype.inner, kind.item, origin))  # type: ignore[arg-type]
    if unfinished and isinstance(dtype, pl.Struct):
        scope: Scope = {field.name: (value.struct[field.name], field.dtype) for field in dtype.fields}  # type: ignore[misc]
        return pl.when(value.is_not_null()).then(pl.struct(_fields(kind, scope, origin)))
    return value if dtype == pl.Binary else value.cast(kind.dtype)  # a message's hash stands in for its JSON


def _field(name: str, kind: Kind, scope: Scope, origin: Origin) -> pl.Expr:
    if kind.stamp:
        return pl.lit(origin.provenance(kind.stamp), kind.dtype)
    if name in scope:
        return _fitted(*scope[name], kind, origin)
    if name == "org_id":
        return pl.lit(origin.org_id)
    if kind.constant is not None:
        return pl.lit(kind.constant, kind.dtype)
    if kind.fields:
        return pl.struct(_fields(kind, scope, origin))
    raise KeyError(name)


def _fields(kind: Kind, scope: Scope, origin: Origin) -> list[pl.Expr]:
    return [_field(name, field, scope, origin).alias(name) for name, field in kind.fields.items()]


def conform(rows: pl.DataFrame, shape: type[Shape], origin: Origin, keep: Collection[str] = ()) -> pl.DataFrame:
    """Fill in provenance, `org_id` and constants at every depth, and gather a missing struct from flat columns.

    Columns named in `keep` pass through as they are.
    """
    scope = {name: (pl.col(name), dtype) for name, dtype in rows.schema.items()}
    fields = kind_of(shape).fields
    changed = {name: _field(name, kind, scope, origin) for name, kind in fields.items() if name not in keep}
    return rows.with_columns(**changed).select(*fields)


def hashes_in(values: pl.Series) -> pl.Series:
    """The distinct hashes in a column, at any depth."""
    if values.dtype == pl.Binary:
        return values.drop_nulls().unique()
    if "Binary" not in str(values.dtype):
        return pl.Series(dtype=pl.Binary)
    inner = [values.explode()] if isinstance(values.dtype, pl.List) else values.struct.unnest().get_columns()
    return pl.concat(map(hashes_in, inner)).unique()
