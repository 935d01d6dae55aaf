"""How much of an edit was still in its file."""

from collections import Counter
from typing import Literal

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import Derived
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape

OBSERVED = ["agent_harness", "session_id", "call_id"]
"""What names an edit in an observation and in a decision."""
RetentionBasis = Literal["observation", "git"]


def _grams(text: str) -> Counter[tuple[str, ...]]:
    return Counter(zip(text, text[1:], text[2:], text[3:], strict=False))


def containment(part: str, whole: str) -> float:
    """The share of a text's runs of four characters that another text has too."""
    if part in whole:
        return 1.0
    return (_grams(part) & _grams(whole)).total() / (len(part) - 3) if len(part) >= 4 else 0.0


class EditScore(Shape):
    observation_id: str
    session_id: str
    agent_harness: str
    file_path: str
    call_id: str
    external_lines_added: int | None
    external_lines_removed: int | None
    occurred_at: Time
    captured_at: Time
    score: float


@step(EditScore, scope="session", order=["observation_id"])
def edit_scores(edit_observations: pl.DataFrame, upstream: Upstream) -> Derived:
    """Each edit observation without its texts, with the `score` of the one in the other."""
    pairs = edit_observations.select("applied_text", "observed_file_text").iter_rows()
    scores = pl.Series([containment(*map(unescape, pair)) for pair in pairs], dtype=pl.Float64)
    deleted = (pl.col("observed_file_text") == "") & (not upstream)  # even an edit that added nothing is not in it
    rows = edit_observations.with_columns(score=pl.when(deleted).then(0.0).otherwise(scores))
    return Derived(rows.sort("observation_id"))
