"""Compare two versions of any table, row by row. Its key is `row_id`, or else its columns that name a subject."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import polars as pl

from sediment_assets.shapes.plain import PLAIN_COLUMNS

SUBJECTS = ("session_id", "inference_call_id", "commit_sha", "file_path")
"""The ids that tie a row to a skip."""
SHOWN_CHARACTERS = 120
_KEY = re.compile(
    r"(session_id|inference_call_id|completion_id|observation_id|merge_id|instance_id|commit_sha|file_path"
    r"|pr_number|segment_index|\brepo|^row_id)$"
)


class Changes(NamedTuple):
    """Keys of rows. `before` and `after` hold the whole of the changed rows, in one order."""

    key: list[str]
    gained: pl.DataFrame
    lost: pl.DataFrame
    before: pl.DataFrame
    after: pl.DataFrame


def _fields(dtype: pl.Struct) -> list[tuple[str, pl.DataType]]:
    return [(name, kind) for name, kind in pl.Schema(dtype.to_schema()).items() if not name.endswith("provenance")]


def _unstamped(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if "provenance" not in str(dtype):
        return value
    if isinstance(dtype, pl.List):
        return value.list.eval(_unstamped(pl.element(), dtype.inner))  # type: ignore[arg-type]
    assert isinstance(dtype, pl.Struct)
    return pl.struct(_unstamped(value.struct[name], kind).alias(name) for name, kind in _fields(dtype))


def _cells(path: str, value: pl.Expr, dtype: pl.DataType) -> Iterator[pl.Expr]:
    if isinstance(dtype, pl.Struct):
        for name, kind in _fields(dtype):
            yield from _cells(f"{path}.{name}", value.struct[name], kind)
    elif isinstance(dtype, pl.List):
        yield pl.format("list of {} #{}", value.list.len(), _unstamped(value, dtype).hash()).alias(path)
    else:
        text = value.bin.encode("hex") if dtype == pl.Binary else value.cast(pl.String)
        whole = (text.str.len_bytes() <= SHOWN_CHARACTERS) | bool(_KEY.search(path))
        yield pl.when(whole).then(text).otherwise(pl.format("text #{}", text.hash())).alias(path)


def _outline(rows: pl.LazyFrame) -> pl.DataFrame:
    """A text column for each field but provenance. Lists and long texts become hashes, so that it fits in memory."""
    columns = _fields(pl.Struct(rows.collect_schema()))
    return rows.select(cell for name, kind in columns for cell in _cells(name, pl.col(name), kind)).collect(
        engine="streaming"
    )


def outlines(old: pl.LazyFrame, new: pl.LazyFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those of the rows that may differ. The plain columns do not count if an earlier release wrote one side."""
    before, after, named = {*old.collect_schema()}, {*new.collect_schema()}, ["row_id", "content_hash"]
    ignored = (before ^ after) & {*PLAIN_COLUMNS} if before and after else set()
    if {*named} <= before & after:
        same = old.select(named).join(new.select(named), on=named).collect()["row_id"]
        old, new = (rows.filter(~pl.col("row_id").is_in(same.implode())) for rows in (old, new))
    return _outline(old.drop(ignored, strict=False)), _outline(new.drop(ignored, strict=False))


def _numbered(rows: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    return rows.with_columns(_nth=pl.int_range(pl.len()).over(by or pl.lit(0)))


def without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The rows that are left when each of the others has cancelled one that equals it."""
    left, right = _numbered(rows, rows.columns), _numbered(others, rows.columns)
    return left.join(right, on=left.columns, how="anti", nulls_equal=True).drop("_nth").sort(pl.all())


def compare(old: pl.DataFrame, new: pl.DataFrame) -> Changes:
    """Compare two outlines. A key need not be unique: equal rows pair off first, and then the others in order."""
    both = pl.concat([old, new], how="diagonal")
    old, new, key = both[: old.height], both[old.height :], [name for name in both.columns if _KEY.search(name)]
    if both.is_empty():
        return Changes(key, both, both, both, both)
    by = ["row_id"] if "row_id" in key else key
    old, new, on = _numbered(without(old, new), by), _numbered(without(new, old), by), [*by, "_nth"]
    gained, lost, after, before = (
        rows.join(others, on=on, how=how, nulls_equal=True).sort(on).drop("_nth")
        for how in ("anti", "semi")
        for rows, others in ((new, old), (old, new))
    )
    return Changes(key, gained, lost, before, after)


def _subjects(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's `index` with its ids. A pair of calls comes twice."""
    ids = rows.with_row_index()
    for subject in SUBJECTS:
        if names := [name for name in rows.columns if name.replace("completion", "inference_call").endswith(subject)]:
            ids = ids.with_columns(pl.concat_list(names).alias(subject)).explode(subject)
    return ids.select("index", pl.selectors.by_name(*SUBJECTS, require_all=False))


def explained(rows: pl.DataFrame, causes: pl.DataFrame) -> pl.DataFrame:
    """Each row's SUBJECTS and `cause`: the first one that shares the most ids with it, and differs in none."""
    ids = _subjects(rows)
    shared, matches = ids.columns[1:], []
    for on in (list(names) for size in range(len(shared), 0, -1) for names in combinations(shared, size)):
        if on != ["file_path"]:
            naming = causes.filter(pl.col(name).is_not_null() == (name in on) for name in shared)
            matches.append(ids.join(naming.select(*on, "cause").unique(on, keep="first"), on=on))
    found = pl.concat([*matches, ids.with_columns(cause=pl.lit(None, pl.String))])
    return found.unique("index", keep="first").sort("index").drop("index")
