"""Failed edits of a file that another session was editing too."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape, about


class EditTime(Shape):
    session_id: str
    position: int
    path: str
    applied: bool
    began: Time = about("When its conversation first called a tool.")
    observed_at: Time


class Crossing(Shape):
    session_id: str
    position: int


@step(EditTime, scope="session")
def edit_times(tool_calls: pl.DataFrame) -> pl.DataFrame:
    """When each file was edited, which is all that must be compared across sessions."""
    calls = tool_calls.with_columns(began=pl.min("observed_at").over("thread"), applied=pl.col("status") == "ok")
    edits = calls.filter(pl.col("paths").list.len() > 0, pl.col("status").is_in(["ok", "error"]))
    return edits.rename({"paths": "path"}).select(*EditTime.model_fields).explode("path")


@step(Crossing, scope="org")
def crossings(edit_times: pl.DataFrame) -> pl.DataFrame:
    """Each failed edit of a file that another session had edited since the conversation began."""
    failing = edit_times.filter(~pl.col("applied"))
    edits = edit_times.join(failing, on="path", how="semi").sort("observed_at", "session_id")
    applied = edits.filter("applied").select("path", by="session_id", at="observed_at")
    last_of_another = pl.when(pl.col("by") != pl.col("by").shift()).then(pl.col("at").shift()).forward_fill()
    applied = applied.with_columns(before=last_of_another.over("path"))
    rows = edits.filter(~pl.col("applied")).join_asof(
        applied, left_on="observed_at", right_on="at", by="path", check_sortedness=False
    )
    theirs = pl.when(pl.col("by") == pl.col("session_id")).then("before").otherwise("at")
    return rows.filter(theirs >= pl.col("began")).select(*Crossing.model_fields).unique().sort(pl.all())
