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
from sediment_assets.engine.publishing.render import Renderer
from sediment_assets.facts.catalog import STORED
from sediment_assets.shapes.conform import Origin

_LOGS = {"builds": builds_table, "changes": changes_table}
SHOWN_TABLES = (
    STORED | {name: table.shape for name, table in TABLES.items()} | {"builds": ListedBuild, "changes": Change}
)


def table_lines(store: Store, name: str, build: Callable[[], Build], limit: int | None) -> tuple[int, Iterator[str]]:
    """A table's number of rows, and the first of them. `build` is called only for a table that a build makes."""
    if name in TABLES:
        made = build()
        rows, render = made.rows(name).lazy(), made.renderer(name)
    else:
        facts = store.facts()
        rows = facts.shown(name) if name in STORED else _LOGS[name](store).scan().sort("sequence", maintain_order=True)
        render = Renderer(SHOWN_TABLES[name], Origin("", 0, ""), StoredMessages(facts))
    return rows.select(pl.len()).collect().item(), render.lines(rows.slice(0, limit).collect())
