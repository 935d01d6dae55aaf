"""What became of each observed edit in its file."""

import polars as pl

from sediment_assets.derive.frames import Derived, first_reason
from sediment_assets.derive.retention import EDIT

DELETED, UNMODIFIED = 0.1, 0.9
EXTERNAL = ["external_lines_added", "external_lines_removed"]


def fates(edit_scores: pl.DataFrame) -> Derived:
    """One row per edit observation: deleted, modified or unmodified, and what others did to the file from then on."""
    score, counts = pl.col("score"), pl.col(EXTERNAL)
    fate = first_reason(deleted=score <= DELETED, unmodified=score >= UNMODIFIED, partially_modified=score > DELETED)
    gaps = pl.any_horizontal(counts.is_null()).cum_sum()
    sums = counts.cast(pl.Int128).cum_sum().cast(pl.Int64, strict=False)
    file = ["agent_harness", "session_id", "file_path"]
    rows = edit_scores.sort("occurred_at", "call_id", descending=True).select(
        "observation_id", *EDIT, score, fate.alias("fate"), pl.when(gaps.over(file) == 0).then(sums.over(file))
    )
    return Derived(rows.sort(*EDIT, "observation_id"))
