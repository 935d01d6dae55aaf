"""Added lines, in the form in which an edit's and a commit's are compared."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from sediment_assets.frames import attach
from sediment_assets.shapes.kinds import kind_of
from sediment_assets.shapes.shape import Shape


class Line(Shape):
    line: int
    length: int
    telling: bool


class Run(Shape):
    """Some `lines`, and the one `line` that a formatter would join them into."""

    line: int
    lines: list[Line]


LINES = pl.List(kind_of(Line).dtype)
_FILLER = (
    "return|if|else|elif|then|fi|do|done|end|esac|try|catch|except|finally|pass|break|continue|default|raise|throw|"
    "import|const|var|self|this|nil|null|none|undefined|true|false|ok|err|error|e|0|1"
)
_CELL_LINE = re.compile(r'\s*(".*"),?\s*')
_WRAPPED = re.compile(r"(?m)^(?=([ \t]*)(\S.*(?:\n\1[ \t]+\S.*){1,16}+(?:\n\1[)\]}>/].*)?))")
"""A line, those that are indented under it, and the one that closes it."""
WIDEST = 200


def _cell_line(line: str) -> str:
    with suppress(ValueError):
        if (found := _CELL_LINE.fullmatch(line)) and isinstance(text := json.loads(found[1]), str):
            return text
    return line


def plain_lines(path: str, lines: Iterable[str]) -> list[str]:
    """Valid text, in which a notebook's lines read as they do in their cell."""
    lines = map(_cell_line, lines) if path.endswith(".ipynb") else lines
    return [line.encode(errors="replace").decode() for line in lines]


def wrapped(lines: list[str]) -> list[str]:
    """Each run of lines that may be one line elsewhere, before or after a formatter. Runs may nest."""
    runs = (run for _, run in _WRAPPED.findall("\n".join(lines)))
    return [run for run in runs if sum(map(len, run.split())) <= WIDEST]


def hashed(lines: pl.Expr) -> pl.Expr:
    """Lists of text as LINES, without blank lines. Spacing, the kind of quotes and a trailing , or ; are ignored.

    A line is `telling` unless it is all punctuation and words that any code is full of, as `return nil` is.
    """
    text = pl.element()
    bare = text.str.replace_all(r"[\s\ufeff]+", "")
    telling = text.str.replace_all(rf"(?i)\b(?:{_FILLER})\b", "").str.contains(r"\w")
    plain = bare.str.replace_all("'", '"', literal=True).str.replace_all(r"[,;]([)\]}>]|$)", "$1")
    line = pl.struct(line=plain.hash().reinterpret(signed=True), length=bare.str.len_chars(), telling=telling)
    return lines.list.eval(line.filter(bare != "")).cast(LINES)


def share_of(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Rounded, since Polars may multiply by the reciprocal instead, which changes the last digit."""
    return (part / whole).round(6)


def counted_lines(rows: pl.DataFrame, key: list[str], name: str) -> pl.DataFrame:
    """One row per key and distinct line of its `lines`, with how often that occurs as `name`."""
    each = rows.select(*key, "lines").explode("lines").unnest("lines")
    return each.group_by(*key, "line").agg(pl.min("length"), pl.any("telling"), pl.len().cast(pl.Int64).alias(name))


def respelled(files: pl.DataFrame, edits: pl.DataFrame, *key: str) -> pl.DataFrame:
    """Add to each file's `lines` its `unwrapped` runs, and the lines that it has joined of the edits with its key."""
    runs = edits.select(*key, "runs").explode("runs").unnest("runs").drop_nulls().sort("line", pl.col("lines").hash())
    own = files.select(*key, pl.col("lines").list.eval(pl.element().struct["line"]).alias("line")).with_row_index()
    joined = own.explode("line").join(runs.unique([*key, "line"], keep="first"), on=[*key, "line"])
    split = joined.group_by("index").agg(split=pl.col("lines").explode())
    rows = attach(files.with_row_index(), split, "index")
    return rows.with_columns(pl.concat_list("lines", "unwrapped", "split")).drop("index", "unwrapped", "split")
