"""Rewrite the fact files that hold what is erased. It may be killed anywhere, and run again."""

from collections.abc import Callable
from functools import partial

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.erase.reach import ID_FIELDS, among, readings, referred_to, tools_named
from sediment_assets.erase.search import holding, places_of
from sediment_assets.facts.catalog import STORED
from sediment_assets.facts.erasures import Reach
from sediment_assets.facts.masking import REFERENCES, masked_row, masked_shared
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.redaction.spans import MARKER
from sediment_assets.shapes.shape import Shape
from sediment_assets.sources.canonical import CALL_TABLES
from sediment_resources.delta import Table
from sediment_resources.purging import former_files, purge, revise

_TOOLS = "tool_definitions"


def _changed_where(
    chosen: pl.Expr, change: Callable[[pl.LazyFrame], pl.LazyFrame], rows: pl.LazyFrame
) -> pl.DataFrame | None:
    return change(rows).collect() if rows.select(chosen.any()).collect().item() else None


def _drop(table: Table, chosen: pl.Expr) -> None:
    revise(table, partial(_changed_where, chosen, lambda rows: rows.filter(~chosen)))


def _add(table: Table, key: str, rows: pl.DataFrame) -> None:
    new = rows.unique(key).lazy()
    table.append(lambda stored: new.join(stored.select(key), on=key, how="anti").collect())


def mask(table: Table, shape: type[Shape], texts: Texts) -> None:
    def masked(rows: pl.LazyFrame) -> pl.DataFrame | None:
        if (places := places_of(rows, texts)).is_empty():
            return None
        whole = rows.with_row_index("_place").collect()
        changed = pl.DataFrame([masked_row(shape, row, texts) for row in whole[places].to_dicts()], whole.schema)
        return pl.concat([whole, changed]).unique("_place", keep="last").sort("_place").drop("_place")

    revise(table, masked)


def _mask_shared(store: Store, name: str, texts: Texts) -> None:
    """Store the masked texts, and point the calls at them. Then no call refers to the old ones."""
    table, columns = store.table(name), pl.col(*REFERENCES[name])
    if (old := holding(table.scan(), texts)).is_empty():
        return
    new = pl.DataFrame([masked_shared(name, row, texts) for row in old.iter_rows(named=True)], table.schema)
    _add(table, "hash", new)
    refers = pl.any_horizontal(columns.list.eval(pl.element().is_in(old["hash"].implode())).list.any())
    renamed = columns.list.eval(pl.element().replace(dict(zip(old["hash"], new["hash"], strict=True))))
    for calls in CALL_TABLES:
        revise(store.table(calls), partial(_changed_where, refers, lambda rows: rows.with_columns(renamed)))


def _wanted(store: Store, name: str) -> pl.Series:
    """What the calls need of a table that they share."""
    calls = readings(stored := lambda table: store.table(table).scan())
    if name == _TOOLS:
        return pl.Series(list(tools_named(stored, calls)), dtype=pl.String)
    return referred_to(calls, REFERENCES[name])


def _drop_unused(store: Store, reach: Reach) -> None:
    """A writer may count on a message just as it goes. Its call lands before the fence, and the message is put back;
    or it loses to the fence, and stores the message again.
    """
    shared = dict.fromkeys(REFERENCES, ("hash", pl.lit(True)))
    if lists := reach.facts.get(_TOOLS):
        shared[_TOOLS] = "definitions_id", among("definitions_id", lists)
    for name, (key, candidate) in shared.items():
        _drop(store.table(name), candidate & ~pl.col(key).is_in(_wanted(store, name).implode()))
    for name in CALL_TABLES:
        store.table(name).fence()
    for name, (key, _) in shared.items():
        table, wanted = store.table(name), _wanted(store, name)
        if len(lost := wanted.filter(~wanted.is_in(table.scan().select(key).collect()[key].implode()))):
            _add(table, key, table.read(former_files(table)).filter(pl.col(key).is_in(lost.implode())).collect())


def _forget_person(table: Table, is_person: Callable[[str], bool]) -> None:
    """In the quarantine log, whose length must stay."""
    names = table.scan().filter(fact_table="user").collect()["fact_id"].unique()
    named = (pl.col("fact_table") == "user") & among("fact_id", (name for name in names if is_person(name)))
    nameless = pl.when(named).then(pl.lit(MARKER)).otherwise("fact_id")
    revise(table, partial(_changed_where, named, lambda rows: rows.with_columns(fact_id=nameless)))


def rewrite_facts(store: Store, reach: Reach, texts: Texts, is_person: Callable[[str], bool]) -> None:
    """With `texts` the facts lose those. Without, they go."""
    if texts:
        for name, shape in STORED.items():
            _mask_shared(store, name, texts) if name in REFERENCES else mask(store.table(name), shape, texts)
    else:
        for name in reach.facts.keys() - {_TOOLS}:
            _drop(store.table(name), among(ID_FIELDS[name], reach.facts[name]))
        _forget_person(store.table("quarantine_records"), is_person)
    _drop_unused(store, Reach() if texts else reach)
    for name in STORED:
        purge(store.table(name))
