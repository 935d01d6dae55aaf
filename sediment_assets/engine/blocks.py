"""Cut the sessions into blocks of time. A table has a file for each, and a new day leaves most of them as they were."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import Derived
from sediment_assets.shapes.shape import Shape

BLOCK_CALLS = 2000


class SessionBlock(Shape):
    session_id: str
    block: int


@step(SessionBlock, scope="org")
def session_blocks(inference_calls: pl.DataFrame) -> Derived:
    """Each session's `block`: sessions in the order of their first calls, a few thousand calls at a time."""
    sessions = inference_calls.group_by("session_id").agg(pl.min("observed_at"), calls=pl.len())
    earlier_calls = pl.col("calls").cum_sum() - pl.col("calls")
    return Derived(sessions.sort("observed_at", "session_id").select("session_id", block=earlier_calls // BLOCK_CALLS))


def in_blocks(rows: pl.DataFrame, session_blocks: pl.DataFrame) -> list[pl.DataFrame]:
    """The rows of each block. Those of no known session go with the first."""
    if "session_id" not in rows or not session_blocks["block"].max():
        return [rows]
    places = rows.select("session_id").join(session_blocks, on="session_id", how="left", maintain_order="left")
    return rows.with_columns(_block=places["block"].fill_null(0)).partition_by("_block", include_key=False)
