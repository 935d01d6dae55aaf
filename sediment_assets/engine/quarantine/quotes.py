"""The rows that quote a quarantined call outside their messages."""

import json

import polars as pl

from sediment_assets.engine.quarantine.withheld import lines_in
from sediment_assets.shapes.text import unescape

QUOTED = ("patch", "reference_patch", "recovery_diff", "problem_statement", "feedback", "statement", "test_patch")
_TEXTS = pl.Schema({"index": pl.UInt32(), "text": pl.String()})


def quoted_texts(schema: pl.Schema) -> list[pl.Expr]:
    """What rows have beside their messages: a patch, a task or feedback."""
    nested = metadata.to_schema() if isinstance(metadata := schema.get("metadata"), pl.Struct) else {}
    texts = {name: pl.col(name) for name in QUOTED if name in schema}
    texts |= {name: pl.col("metadata").struct[name] for name in QUOTED if name in nested}
    if "commit_sha" in nested and "attribution_sources" in nested:  # a patch in the form of an answer
        texts["patch"] = pl.col("completion").list.first().str.json_path_match("$.content")
    return list(texts.values())


def quoted_lines(rows: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    """The hash of each `line` of such a text, with its row's `index`."""
    columns = (rows.lazy().select(text=text).with_row_index() for text in quoted_texts(rows.collect_schema()))
    texts = pl.concat([_TEXTS.to_frame().lazy(), *columns], how="vertical_relaxed").drop_nulls().unique().collect()
    spelled = pl.Series([json.dumps(unescape(text)) for text in texts["text"]], dtype=pl.String)
    return lines_in(texts.with_columns(text=spelled)).select("index", "line")


def quoting(rows: pl.DataFrame | pl.LazyFrame, lines: pl.Series) -> pl.Series:
    """The places of the rows that have one of these lines in such a text."""
    if lines.is_empty():
        return pl.Series(dtype=pl.UInt32)
    return quoted_lines(rows).filter(pl.col("line").is_in(lines.implode()))["index"]
