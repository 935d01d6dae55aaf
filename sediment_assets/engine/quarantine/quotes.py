"""The rows that quote a quarantined call outside their messages."""

import json

import polars as pl

from sediment_assets.engine.quarantine.withheld import lines_in
from sediment_assets.shapes.text import unescape

QUOTED = ("patch", "reference_patch", "recovery_diff", "problem_statement", "feedback", "statement", "test_patch")


def quoted_texts(schema: pl.Schema) -> list[pl.Expr]:
    """What rows have beside their messages: a patch, a task or feedback."""
    nested = metadata.to_schema() if isinstance(metadata := schema.get("metadata"), pl.Struct) else {}
    texts = {name: pl.col(name) for name in QUOTED if name in schema}
    texts |= {name: pl.col("metadata").struct[name] for name in QUOTED if name in nested}
    if "commit_sha" in nested and "attribution_sources" in nested:  # a patch in the form of an answer
        texts["patch"] = pl.col("completion").list.first().str.json_path_match("$.content")
    return list(texts.values())


def quoting(rows: pl.DataFrame | pl.LazyFrame, lines: pl.Series) -> pl.Series:
    """The places of the rows that have one of these lines in such a text."""
    found = [pl.Series(dtype=pl.UInt32)]
    for text in quoted_texts(rows.collect_schema()) if len(lines) else ():
        column = rows.lazy().select(text=text).with_row_index().drop_nulls().collect()
        spelled = column.with_columns(
            text=pl.Series([json.dumps(unescape(t)) for t in column["text"]], dtype=pl.String)
        )
        found.append(lines_in(spelled).filter(pl.col("line").is_in(lines.implode()))["index"])
    return pl.concat(found)
