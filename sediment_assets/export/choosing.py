"""A build with only the rows that a user chose."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TRAINING
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.engine.table import Table
from sediment_assets.errors import InputError
from sediment_assets.export.conditions import PLACE, places_where
from sediment_assets.export.earlier import as_published


@dataclass(frozen=True)
class Choice:
    where: str | None = None
    per_session: int | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def spread(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most so many rows of each session, at even steps through it. Rows of no session all stay."""
    order = [name for name in ("observed_at", "row_id") if name in rows]
    step, count = min(most, rows.height), pl.len().cast(pl.Int64)
    reached = pl.int_range(pl.len()) * step + count // 2
    kept = (reached + step) // count > reached // count
    return rows.sort("session_id", *order, maintain_order=True).filter(
        kept.over("session_id") | pl.col("session_id").is_null()
    )


def chosen_rows(build: Build, table: str, choice: Choice) -> pl.DataFrame:
    """A table's rows, in their order. The choice is made on them as they are published."""
    if not choice.given:
        return build.rows(table)
    shown = as_published(build, table)
    names = pl.selectors.by_name(PLACE, "row_id", "session_id", "observed_at", require_all=False)
    kept = shown.with_row_index(PLACE).select(names).collect()
    if choice.where is not None:
        kept = kept[places_where(shown, choice.where, table)]
    if choice.per_session:
        if "session_id" not in kept:
            raise InputError(f"this build's {table} has no column session_id, so it takes no --per-session")
        kept = spread(kept, choice.per_session)
    if table in TRAINING and "row_id" in kept:  # its files are in another order
        return build.rows(table).filter(pl.col("row_id").is_in(kept["row_id"].implode()))
    return build.rows(table)[kept[PLACE].sort()]


class Chosen(Build):
    """Stands in for a build, whose steps go on reading whole tables."""

    def __init__(self, whole: Build, tables: list[str], choice: Choice) -> None:
        super().__init__(whole.store, whole.snapshot)
        self.whole, self.messages, self.choice = whole, whole.messages, choice
        self.tables = {table: chosen_rows(whole, table, choice) for table in tables}

    def rows(self, table: Table | str) -> pl.DataFrame:
        name = table if isinstance(table, str) else table.name
        return self.tables[name] if name in self.tables else self.whole.rows(name)

    def skips(self, *steps: Table | str) -> pl.DataFrame:
        return self.whole.skips(*steps)

    def renderer(self, name: str) -> Renderer:
        return self.whole.renderer(name)
