"""`changes`: what each version of a training table in `current/` added, changed and withdrew.

The tables are compared with what the log itself says that they hold. So whoever comes next lists what a killed or
slower writer left out, and no change is listed twice.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Literal

import polars as pl

from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import scan_files
from sediment_assets.engine.publishing.reasons import Published, with_reasons
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, about
from sediment_resources.delta import Table

LISTED = "changes/_listed.json"
"""The log's last `sequence`, and the version, build and files of each table that it then described."""
Heads = dict[str, list[Any]]
_HASHES = pl.Schema({"row_id": pl.String, "content_hash": pl.String})


class Change(Shape):
    """A row that entered, changed in or left a training table of `current/`."""

    sequence: int = about("Its step in the log, from 1. A step appears whole, and names a row of a table only once.")
    published_at: Time = about("When the step was written.")
    build_id: str | None = about("The build that made the change; null if a quarantine made it without one.")
    table: str = about("The training table.")
    row_id: str = about("The row.")
    change: Literal["added", "changed", "withdrawn"] = about("What became of it.")
    content_hash: str | None = about("What it holds now; null if it was withdrawn.")
    reason: str = about("Why.")
    detail: str | None = about("The skip, the old and new value, or the kinds of new evidence.")


def changes_table(store: Store) -> Table:
    return Table(store.objects, "changes", schema_of(Change), append_only=True)


def _differences(logged: pl.LazyFrame, rows: pl.LazyFrame, touched: pl.Expr, *, built: bool) -> pl.DataFrame:
    """A build lists again what a quarantine has withdrawn, so that its rows are all that parts it from the last one."""
    logged = logged.join(logged.filter(touched | pl.col("build_id").is_null()), on="row_id", how="semi")
    last = logged.sort("sequence").unique("row_id", keep="last")
    known = last.select(
        "row_id", was="content_hash", at_once=pl.col("build_id").is_null() & pl.col("content_hash").is_null()
    ).filter(touched | pl.col("at_once"))
    was, now = pl.col("was"), pl.col("content_hash")
    both = known.join(rows, on="row_id", how="full", coalesce=True).filter(
        was.ne_missing(now) | (pl.col("at_once") & built)
    )
    change = pl.when(now.is_null()).then(pl.lit("withdrawn")).when(was.is_null()).then(pl.lit("added"))
    return both.with_columns(change=change.otherwise(pl.lit("changed"))).sort("row_id").collect()


def _head(store: Store, name: str, listed: list[Any] | None) -> list[Any] | None:
    """A table's version in `current/`, its build, and the number of rows in each of its files."""
    commit = (table := Table(store.objects, f"current/{name}", _HASHES)).last_commit()
    if listed and listed[:-1] == [commit.number, commit.label]:
        return listed
    files = {file.name: file.rows for file in table.files(commit.number)} if commit.label else None
    return None if files is None else [commit.number, commit.label, files]


def _hashes(store: Store, name: str, files: Iterable[str]) -> pl.DataFrame:
    """Rows that an earlier release wrote have no ids, and are not listed."""
    rows = scan_files(store, [f"current/{name}/{file}" for file in sorted(files)])
    return rows.select(*_HASHES).collect() if "row_id" in rows.collect_schema() else _HASHES.to_frame()


def _news(store: Store, name: str, files: set[str], before: set[str] | None) -> tuple[pl.DataFrame, pl.Expr]:
    """The rows to compare with the log, and which ids they speak for. A file that stayed is not read."""
    if before is None or not {f"current/{name}/{file}" for file in before} <= {*store.objects.keys(f"current/{name}")}:
        return _hashes(store, name, files), pl.lit(True)
    new, gone = _hashes(store, name, files - before), _hashes(store, name, before - files)
    return new, pl.col("row_id").is_in(pl.concat([new, gone])["row_id"].implode())


def _steps(store: Store, log: pl.LazyFrame, heads: Heads, listed: Heads, *, in_step: bool) -> Iterator[pl.DataFrame]:
    """With `in_step`, the log ends where `listed` says."""
    published = cache(partial(Published, store))
    for name, (_, build_id, files) in heads.items():
        new, (_, earlier, *before) = published(build_id), listed.get(name, (None, None))
        rows, touched = _news(store, name, {*files}, {*before[0]} if before and in_step else None)
        at_once = build_id == earlier and sum(files.values()) < new.counts.get(name, 0)
        changes = _differences(log.filter(table=name), rows.lazy(), touched, built=not at_once)
        if changes.is_empty():
            continue
        if at_once:
            yield changes.with_columns(table=pl.lit(name), reason=pl.lit("quarantined"))
        else:
            explained = with_reasons(changes, name, earlier and published(earlier), new)
            yield explained.with_columns(table=pl.lit(name), build_id=pl.lit(build_id))


def list_changes(store: Store) -> None:
    """Bring the log up to `current/`. It looks again after each step, since `current/` may have moved meanwhile."""
    table, listed = changes_table(store), store.objects.cached_json(LISTED) or {"tables": {}}
    reached: dict[str, Any] = {}

    def next_step(log: pl.LazyFrame) -> pl.DataFrame:
        names = sorted({*TRAINING, *listed["tables"]})
        heads = {name: head for name in names if (head := _head(store, name, listed["tables"].get(name)))}
        reached.update(sequence=log.select(pl.max("sequence")).collect().item() or 0, tables=listed["tables"] | heads)
        in_step = reached["sequence"] == listed.get("sequence")
        steps = [] if reached == listed else list(_steps(store, log, heads, listed["tables"], in_step=in_step))
        reached["sequence"] += bool(steps)
        rows = pl.concat([table.schema.to_frame(), *steps], how="diagonal").select(*table.schema)
        return rows.with_columns(sequence=reached["sequence"], published_at=datetime.now(UTC))

    while True:
        table.append(next_step)
        if reached == listed:
            return
        store.objects.put_json(LISTED, listed := dict(reached))
