"""Any table's rows as JSON, with their text joined in."""

from collections.abc import Callable, Iterator

import polars as pl

from sediment_assets.contracts.builds import BuildRecord
from sediment_assets.contracts.conform import Origin
from sediment_assets.contracts.facts import STORED
from sediment_assets.exports.render import Renderer
from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.ledger import builds_table
from sediment_assets.pipeline.publish import renderer
from sediment_assets.pipeline.services import StoredMessages
from sediment_assets.pipeline.steps import TABLES
from sediment_assets.pipeline.store import Store

SHOWN_TABLES = STORED | TABLES | {"builds": BuildRecord}


def table_lines(store: Store, name: str, build: Callable[[], Build], limit: int | None) -> tuple[int, Iterator[str]]:
    """A table's number of rows, and the first of them. `build` is called only for a table that a build makes."""
    if name in TABLES:
        made = build()
        rows, render = made.rows(name).lazy(), renderer(made, name)
    else:
        facts = store.facts()
        rows = facts.shown(name) if name in STORED else builds_table(store).scan().sort("sequence")
        render = Renderer(SHOWN_TABLES[name], Origin("", 0, ""), StoredMessages(facts))
    return rows.select(pl.len()).collect().item(), render.lines(rows.slice(0, limit).collect())
