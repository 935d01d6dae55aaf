"""The responses that hold an edit which their own session showed to be wrong."""

from typing import Literal

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import CALL, attach
from sediment_assets.shapes.shape import Shape, about

Kind = Literal["did_not_apply", "broke_check", "discarded"]


class Mistake(Shape):
    session_id: str
    inference_call_id: str
    mistake: Kind = about("That of its first mistaken edit.")
    feedback: str | None = about("The person's correction.")
    mixed: bool = about("Whether it also holds an applied edit of a file that nothing speaks against.")


@step(Mistake, scope="session", order=[CALL])
def mistakes(
    tool_calls: pl.DataFrame, misfits: pl.DataFrame, breaks: pl.DataFrame, discards: pl.DataFrame
) -> pl.DataFrame:
    """Each call with an edit that did not apply, that broke a check, or that was discarded after a correction."""
    edit = ["session_id", "position", "path"]
    kinds = [
        misfits.rename({"paths": "path"}).explode("path").select(*edit, mistake=pl.lit("did_not_apply")),
        breaks.select(*edit, mistake=pl.lit("broke_check")),
        discards.select(*edit, "feedback", mistake=pl.lit("discarded")),
    ]
    edits = tool_calls.select("session_id", "position", CALL, "status", path="paths").explode("path").drop_nulls("path")
    edits = attach(edits, pl.concat(kinds, how="diagonal").unique(edit, keep="first"), edit)
    rows = edits.group_by("session_id", CALL).agg(
        pl.col("mistake", "feedback").first(ignore_nulls=True),
        mixed=(pl.col("mistake").is_null() & (pl.col("status") == "ok")).any(),
    )
    return rows.drop_nulls("mistake").sort(CALL)
