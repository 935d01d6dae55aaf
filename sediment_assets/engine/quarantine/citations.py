"""Which facts a table's rows hold or cite. Columns say so by their names, so no table needs code of its own."""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from sediment_assets.facts.catalog import FACTS

FACT = pl.Schema({"fact_table": pl.String, "fact_id": pl.String})
CITED_CALLS = cs.matches("(completion|inference_call)_ids?$") & cs.by_dtype(pl.String, pl.List(pl.String))

_CITES = {"completion_id": "inference_calls", "session_commit_observation_id": "session_commit_observations"}
"""The table that a column cites, by the end of its name. The first match holds."""
for _table, _shape in FACTS.items():
    _CITES.setdefault(_shape.id_field, _table)


def _cited_table(column: str) -> str | None:
    return next((table for end, table in _CITES.items() if f"_{column}".removesuffix("s").endswith(f"_{end}")), None)


def _citations(name: str, values: pl.Expr, dtype: pl.DataType) -> Iterator[tuple[str, pl.Expr]]:
    if isinstance(dtype, pl.List):
        yield from _citations(name, values.explode(), dtype.inner)  # type: ignore[arg-type]
    elif isinstance(dtype, pl.Struct):
        fields = pl.Schema(dtype.to_schema())
        if whole := next((table for table, shape in FACTS.items() if set(shape.model_fields) <= set(fields)), None):
            # A quarantine does not cascade: a visible fact may go on naming a hidden one.
            yield whole, values.struct[FACTS[whole].id_field]
        else:
            for field, inner in fields.items():
                yield from _citations(field, values.struct[field], inner)
    elif dtype == pl.String and (table := _cited_table(name)):
        yield table, values


def facts_in(rows: pl.DataFrame | pl.LazyFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """Those of `facts` (`fact_table` and `fact_id`) that the rows embed or name, at any depth. Sorted."""
    found = [FACT.to_frame().lazy()]
    for name, dtype in rows.collect_schema().items():
        for table, ids in _citations(name, pl.col(name), dtype):
            if len(wanted := facts.filter(fact_table=table)["fact_id"]):
                cited = rows.lazy().select(fact_id=ids).filter(pl.col("fact_id").is_in(wanted.implode()))
                found.append(cited.select(fact_table=pl.lit(table), fact_id="fact_id"))
    return pl.concat(found).unique().sort(pl.all()).collect()


def cited_facts(rows: pl.DataFrame) -> pl.DataFrame:
    """All the facts that the rows embed or name. Sorted."""
    cited = (each for name, dtype in rows.schema.items() for each in _citations(name, pl.col(name), dtype))
    found = (rows.select(fact_id=ids).select(fact_table=pl.lit(table), fact_id="fact_id") for table, ids in cited)
    return pl.concat([FACT.to_frame(), *found]).drop_nulls().unique().sort(pl.all())


def citing(rows: pl.DataFrame | pl.LazyFrame, facts: pl.DataFrame) -> pl.Series:
    """The places of the rows that embed or name one of `facts`."""
    found = [pl.Series("place", dtype=pl.UInt32)]
    for name, dtype in rows.collect_schema().items():
        for table, ids in _citations(name, pl.col(name), dtype):
            if len(wanted := facts.filter(fact_table=table)["fact_id"]):
                each = rows.lazy().with_row_index("_place").group_by("_place")
                found.append(each.agg(cites=ids.is_in(wanted.implode()).any()).filter("cites").collect()["_place"])
    return pl.concat(found)
