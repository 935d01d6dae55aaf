"""Added lines, in the form in which an edit's and a commit's are compared."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from sediment_assets.shapes.kinds import kind_of
from sediment_assets.shapes.shape import Shape


class Line(Shape):
    line: int
    length: int
    telling: bool


LINES = pl.List(kind_of(Line).dtype)
_FILLER = (
    "return|if|else|elif|then|fi|do|done|end|esac|try|catch|except|finally|pass|break|continue|default|raise|throw|"
    "import|const|var|self|this|nil|null|none|undefined|true|false|ok|err|error|e|0|1"
)
_CELL_LINE = re.compile(r'\s*(".*"),?\s*')


def _cell_line(line: str) -> str:
    with suppress(ValueError):
        if (found := _CELL_LINE.fullmatch(line)) and isinstance(text := json.loads(found[1]), str):
            return text
    return line


def plain_lines(path: str, lines: Iterable[str]) -> list[str]:
    """Valid text, in which a notebook's lines read as they do in their cell."""
    lines = map(_cell_line, lines) if path.endswith(".ipynb") else lines
    return [line.encode(errors="replace").decode() for line in lines]


def hashed(lines: pl.Expr) -> pl.Expr:
    """Lists of text as LINES, without blank lines. Spacing is ignored, since formatters and clients change it.

    A line is `telling` unless it is all punctuation and words that any code is full of, as `return nil` is.
    """
    text = pl.element()
    bare = text.str.replace_all(r"[\s\ufeff]+", "")
    telling = text.str.replace_all(rf"(?i)\b(?:{_FILLER})\b", "").str.contains(r"\w")
    line = pl.struct(line=bare.hash().reinterpret(signed=True), length=bare.str.len_chars(), telling=telling)
    return lines.list.eval(line.filter(bare != "")).cast(LINES)


def share_of(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Rounded, since Polars may multiply by the reciprocal instead, which changes the last digit."""
    return (part / whole).round(6)


def counted_lines(rows: pl.DataFrame, key: list[str], name: str) -> pl.DataFrame:
    """One row per key and distinct line of its `lines`, with how often that occurs as `name`."""
    each = rows.select(*key, "lines").explode("lines").unnest("lines")
    return each.group_by(pl.all()).agg(pl.len().cast(pl.Int64).alias(name))
