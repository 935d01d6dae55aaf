"""What steps return, and the few frame operations that they share."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape, about


class Skip(Shape, schema="derived-artifacts/skip/v1", own=True):
    """An input that gave no row, or a doubt about one that did. Ids that do not apply are null."""

    stage: str = about("The step that met it.")
    reason: str = about("What was wrong.")
    unit: str = about("What one row counts, such as a push, a commit or a call.")
    repository: str | None = about("The repository's key.")
    commit_sha: str | None = about("The commit.")
    file_path: str | None = about("The file.")
    session_id: str | None = about("The session.")
    inference_call_id: str | None = about("The call.")
    fact_id: str | None = about("The fact, if the unit is one.")
    detail: str | None = about("More about it, where the reason is not enough.")


CALL = "inference_call_id"
BY_TIME = ["observed_at", CALL]
COMMIT = ["repository", "commit_sha"]
EDGE = [*COMMIT, "session_id"]
FILE = [*COMMIT, "file_path"]
SKIPS = pl.Schema({name: dtype for name, dtype in schema_of(Skip).items() if name != "stage"})


class Derived(NamedTuple):
    """A step's rows, and why its other inputs gave none."""

    rows: pl.DataFrame
    skips: pl.DataFrame = SKIPS.to_frame()


def derived(rows: pl.DataFrame, *skips: pl.DataFrame) -> Derived:
    return Derived(rows, pl.concat([SKIPS.to_frame(), *skips]).sort(pl.all()))


def skipped(rows: pl.DataFrame, unit: str | pl.Expr, reason: str | None = None, **ids: str | pl.Expr) -> pl.DataFrame:
    """A skip for each row, with whichever ids the rows have. Without `reason`, for each row that has one."""
    rows = rows.with_columns(unit=pl.lit(unit) if isinstance(unit, str) else unit, **ids)
    rows = rows.with_columns(reason=pl.lit(reason)) if reason else rows.filter(pl.col("reason").is_not_null())
    return pl.concat([SKIPS.to_frame(), rows.select(pl.selectors.by_name(*SKIPS, require_all=False))], how="diagonal")


def first_reason(*reasons: pl.Expr, **conditions: pl.Expr) -> pl.Expr:
    """The first of `reasons` that is not null, else the name of the first condition that holds, as `reason`."""
    named = (pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items())
    return pl.coalesce(*reasons, *named).alias("reason")


def sift(rows: pl.DataFrame, unit: str, *reasons: pl.Expr, **conditions: pl.Expr) -> Derived:
    """Split rows into those with no reason against them, and skips."""
    judged = rows.with_columns(first_reason(*reasons, **conditions))
    return Derived(judged.filter(pl.col("reason").is_null()).drop("reason"), skipped(judged, unit))


def packed(shape: type[Shape]) -> pl.Expr:
    """A fact's columns as one struct, to be embedded in a row."""
    return pl.struct(*shape.model_fields)


def attach(rows: pl.DataFrame, other: pl.DataFrame, on: str | list[str]) -> pl.DataFrame:
    """A left join that keeps the order of the rows, and gives an empty list where a list has no match."""
    lists = [name for name, dtype in other.schema.items() if isinstance(dtype, pl.List) and name not in on]
    joined = rows.join(other, on=on, how="left", maintain_order="left")
    return joined.with_columns(pl.col(name).fill_null(pl.lit([], other.schema[name])) for name in lists)


def among(blocks: Iterable[pl.DataFrame], column: str, values: pl.Series) -> Iterator[pl.DataFrame]:
    """The rows of each block that have one of the values. A join would hash those again for each."""
    if not (wanted := set(values.drop_nulls().to_list())):
        blocks = islice(blocks, 1)  # for its columns
    return (b.filter(pl.Series([value in wanted for value in b[column].to_list()], dtype=pl.Boolean)) for b in blocks)


def field_of_each(column: str, name: str) -> pl.Expr:
    """One field of each struct in a list."""
    return pl.col(column).list.eval(pl.element().struct[name])


def tally(skips: pl.DataFrame) -> dict[str, int]:
    """How often each reason occurs."""
    return dict(skips.group_by("reason").len().sort("reason").iter_rows())


def as_parquet(rows: pl.DataFrame) -> bytes:
    """Equal frames give equal bytes, so their hash can name the rows."""
    rows.rechunk().write_parquet(buffer := io.BytesIO(), compression_level=1, statistics=False)
    return buffer.getvalue()
