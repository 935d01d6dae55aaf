"""Charts as plain data, and the page that draws them with no script and no outside file."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jinja2 import Environment, StrictUndefined

from sediment_assets.explain.reports.shapes import Proportion


class Mark(NamedTuple):
    label: str
    text: str
    size: float
    """As a share of the axis."""
    tone: str = "good"
    interval: tuple[float, float] | None = None


class Chart(NamedTuple):
    title: str
    note: str
    marks: list[Mark]
    kind: str = "bars"


def bars(title: str, note: str, counts: Iterable[tuple[str, int, str]], whole: int | None = None) -> Chart:
    """Each count has a label and a tone. With `whole`, they are also given as shares of it."""
    listed = list(counts)
    axis = whole or max((count for _, count, _ in listed), default=0)
    texts = (f"{count:,}" + (f" · {count / whole:.0%}" if whole else "") for _, count, _ in listed)
    marks = (Mark(label, text, count / axis, tone) for (label, count, tone), text in zip(listed, texts, strict=True))
    return Chart(title, note, list(marks) if axis else [])


def rates(title: str, note: str, found: Iterable[tuple[str, Proportion]]) -> Chart:
    marks = [
        Mark(label, f"{each.rate:.0%} of {each.total:,}", each.rate, interval=(each.low or 0, each.high or 0))
        for label, each in found
        if each.rate is not None
    ]
    return Chart(title, note, marks, "rates")


def _histogram(title: str, note: str, labels: Sequence[str], counts: Any) -> Chart:
    pairs = zip(labels, counts, strict=True) if any(counts) else ()
    return Chart(title, note, [Mark(label, f"{n:,}", n / max(counts)) for label, n in pairs], "columns")


def shares(title: str, note: str, values: pl.Series) -> Chart:
    counts = np.bincount((values.drop_nulls() * 10).clip(0, 9).cast(pl.Int64), minlength=10)
    return _histogram(title, note, [f"{tenth}0%".removeprefix("0") for tenth in range(10)], counts)


def sizes(title: str, note: str, values: pl.Series) -> Chart:
    """Each column starts at a power of two. The first also holds all that would need more than ten columns."""
    if (values := values.drop_nulls()).is_empty():
        return Chart(title, note, [])
    powers = np.log2(values.clip(1).to_numpy()).astype(int)
    first = max(powers.min(), powers.max() - 9)
    labels = [f"{2**power}" if power < 10 else f"{2 ** (power - 10)}k" for power in range(first, powers.max() + 1)]
    labels[0] = "less" if first > powers.min() else labels[0]
    note = f"{note} Median {values.quantile(0.5):,.0f}, and at most {values.quantile(1):,.0f}."
    return _histogram(title, note, labels, np.bincount(powers.clip(first) - first))


def page(**content: Any) -> str:
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string(template).render(content)
