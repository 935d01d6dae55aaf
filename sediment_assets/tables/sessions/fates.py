"""What became of each observed edit in its file."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.table import table
from sediment_assets.frames import Derived, first_reason
from sediment_assets.shapes.scalars import Count, Harness, Id, OrgId, SessionId, Share
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Stamped
from sediment_assets.tables.sessions.edit_scores import OBSERVED

FATE = Stamp("1", digest=None)
DELETED, UNMODIFIED = 0.1, 0.9
EXTERNAL = ["external_lines_added", "external_lines_removed"]
EditFate = Literal["deleted", "partially_modified", "unmodified"]


class Fate(Shape, schema="derived-artifacts/fate/v3"):
    """How much of an applied edit its file still held when it was looked at."""

    observation_id: Id = about("The edit observation.")
    org_id: OrgId
    agent_harness: Harness
    session_id: SessionId
    call_id: Id = about("The tool call that made the edit.")
    score: Share = about("The share of the edit's runs of four characters that the file has.")
    fate: EditFate = about("deleted up to a score of 0.1, and unmodified from 0.9.")
    external_lines_added: Count | None = about("Lines that others added from this edit on; null if any is unknown.")
    external_lines_removed: Count | None = about("Lines that others removed in that time.")
    provenance: Annotated[Stamped, FATE]


@table(Fate, scope="session")
def fates(edit_scores: pl.DataFrame) -> Derived:
    """One row per observed edit: whether it was deleted, modified or left alone, and what others did to its file."""
    score, counts = pl.col("score"), pl.col(EXTERNAL)
    fate = first_reason(deleted=score <= DELETED, unmodified=score >= UNMODIFIED, partially_modified=score > DELETED)
    gaps = pl.any_horizontal(counts.is_null()).cum_sum()
    sums = counts.cast(pl.Int128).cum_sum().cast(pl.Int64, strict=False)
    file = ["agent_harness", "session_id", "file_path"]
    rows = edit_scores.sort("occurred_at", "call_id", descending=True).select(
        "observation_id", *OBSERVED, score, fate.alias("fate"), pl.when(gaps.over(file) == 0).then(sums.over(file))
    )
    return Derived(rows.sort(*OBSERVED, "observation_id"))
