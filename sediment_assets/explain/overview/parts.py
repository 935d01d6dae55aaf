"""A whole in its parts, which is the page's one kind of chart, and how numbers are written."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import polars as pl

Tone = Literal["good", "fair", "mixed", "bad", "idle"]


class Part(NamedTuple):
    label: str
    tone: Tone
    basis: Literal["measured", "assumed", "unknown"] = "measured"
    size: int = 0


def parts_of(values: pl.Series, kinds: Mapping[str, Part]) -> list[Part]:
    """Those that occur, in the order of `kinds`. A null is `unknown`."""
    counts = dict(values.fill_null("unknown").value_counts().rows())
    return [kinds[name]._replace(size=counts[name]) for name in sorted(counts, key=list(kinds).index)]


def percent(count: int, total: int) -> str:
    """Only none is 0%, and only all is 100%."""
    rounded = round(100 * count / total)
    return "<1%" if count and not rounded else ">99%" if count < total and rounded == 100 else f"{rounded}%"


def roughly(count: int) -> str:
    for size, word in ((10**9, "billion"), (10**6, "million")):
        if count >= size:
            return f"{count / size:.1f} {word}"
    return f"{count:,}"
