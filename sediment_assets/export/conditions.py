"""A user's SQL condition on rows. It sees their columns, and nothing else."""

import re

import polars as pl

from sediment_assets.errors import InputError

MAX_CHARACTERS, MAX_OPERATORS = 100_000, 200
PLACE = "_place"
_TEXT, _NAME = r"(?<!\w)'(?:[^']|'')*'", r'"[^"]*"'
_QUOTED = re.compile(rf"(?:\btimestamp\s*)?({_TEXT})|({_NAME})", re.IGNORECASE)
_OPERATOR = re.compile(r"\b(?:and|or|is|in|i?like|between)\b|[-(\[<>=+*/%|&^~:]", re.IGNORECASE)
_QUERY = re.compile(r"\bselect\b|\(\s*(?:from|with|table|values)\b|--|/\*|[;'\"`$#\\]", re.IGNORECASE)
"""A subquery could read a file. With a comment or another kind of quotes, one could pass for text."""


def _fault(condition: str) -> str | None:
    code = _QUOTED.sub(" _ ", condition)
    if len(condition) > MAX_CHARACTERS or len(_OPERATOR.findall(code)) > MAX_OPERATORS:
        return f"it may have {MAX_CHARACTERS} characters and {MAX_OPERATORS} operators at most"
    if found := _QUERY.search(f"({code})"):
        return f"it has {found[0]}, but takes no subquery, comment or unpaired quote"
    return None


def _names(schema: pl.Schema) -> list[str]:
    metadata = schema.get("metadata")
    nested = metadata.to_schema() if isinstance(metadata, pl.Struct) else {}
    return [*(name for name in schema if not (nested and name == "metadata")), *(f"metadata.{name}" for name in nested)]


def places_where(rows: pl.LazyFrame, condition: str, table: str) -> pl.Series:
    """The places of the rows that meet the condition. Only the columns that it names are read."""
    if not (fault := _fault(condition)):
        # Polars compares a time in UTC with a string, but not with a TIMESTAMP, which has no zone.
        plain = _QUOTED.sub(r"\1\2", condition)
        try:
            pl.sql_expr(plain)  # one expression, so it cannot close the bracket
            query = rows.with_row_index(PLACE).sql(f"SELECT {PLACE} FROM self WHERE ({plain})")
            return query.collect(engine="streaming")[PLACE].sort()
        except pl.exceptions.PolarsError as error:
            fault = re.split("\n|; valid columns", str(error))[0][:300]
    columns = ", ".join(_names(rows.collect_schema()))
    raise InputError(f"the condition does not suit {table}: {fault}. Text goes in 'single quotes'. Columns: {columns}")
