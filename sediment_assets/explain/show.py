"""Any table's rows as JSON, with their text joined in."""

from collections.abc import Callable, Iterator

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.engine.generations import ListedBuild
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table
from sediment_assets.engine.publishing.changes import Change, changes_table
from sediment_assets.engine.publishing.exports import ExportRecord, scan_exports
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.export.choosing import Choice, chosen_rows
from sediment_assets.export.conditions import places_where
from sediment_assets.facts.catalog import STORED
from sediment_assets.shapes.conform import Origin

SHOWN_TABLES = STORED | {name: table.shape for name, table in TABLES.items()}
SHOWN_TABLES |= {"builds": ListedBuild, "changes": Change, "exports": ExportRecord}
_LOGS: dict[str, Callable[[Store], pl.LazyFrame]] = {
    "builds": lambda store: builds_table(store).scan().sort("sequence"),
    "changes": lambda store: changes_table(store).scan().sort("sequence", maintain_order=True),
    "exports": scan_exports,
}


def table_lines(
    store: Store, name: str, build: Callable[[], Build], limit: int | None, where: str | None = None
) -> tuple[int, Iterator[str]]:
    """A table's number of rows, and the first of them. `build` is called only for a table that a build makes."""
    if name in TABLES:
        made = build()
        rows, render = chosen_rows(made, name, Choice(where)).lazy(), made.renderer(name)
    else:
        facts = store.facts()
        rows = facts.shown(name) if name in STORED else _LOGS[name](store)
        if where is not None:
            rows = rows.filter(pl.int_range(pl.len()).is_in(places_where(rows, where, name).cast(pl.Int64).implode()))
        render = Renderer(SHOWN_TABLES[name], Origin("", 0, ""), StoredMessages(facts))
    return rows.select(pl.len()).collect().item(), render.lines(rows.slice(0, limit).collect())
