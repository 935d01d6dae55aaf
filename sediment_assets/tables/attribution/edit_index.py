"""As little of the edits as a repository needs, to tell which of its commits a session has to look at."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.judged_edits import named_files, traceable, under_each_path
from sediment_assets.tables.sessions.lines import Run


def _sought(judged_edits: pl.DataFrame) -> pl.DataFrame:
    """A person may type in an edit that they refused."""
    return judged_edits.filter(pl.col("reason").is_null() | ~pl.col("applied"))


class EditedPath(Shape):
    session_id: str
    path: str
    first_at: Time
    last_at: Time
    traced: bool


@step(EditedPath, scope="session")
def edited_paths(judged_edits: pl.DataFrame) -> pl.DataFrame:
    """Each path that a session's edits name or were moved to. It is `traced` if a traceable edit was made under it."""
    edits = under_each_path(
        _sought(judged_edits).select("session_id", "edited_at", "path", "moved_to", "reason", own="path")
    )
    traced = pl.col("reason").is_null() & (pl.col("path") == pl.col("own"))
    rows = edits.group_by("session_id", "path").agg(
        first_at=pl.min("edited_at"), last_at=pl.max("edited_at"), traced=traced.any()
    )
    return rows.sort("session_id", "path")


class EditedName(Shape):
    file_path: str
    first_at: Time
    last_at: Time


@step(EditedName, scope="org")
def edited_names(edited_paths: pl.DataFrame) -> pl.DataFrame:
    """Each name that an edited file may have in a repository, and when it was first and last edited."""
    times = pl.min("first_at"), pl.max("last_at")
    paths = edited_paths.group_by("path").agg(times)
    return named_files(paths).join(paths, on="path").group_by("file_path").agg(times).sort("file_path")


def line_key(path: str) -> pl.Expr:
    """A hash of a `line` and the last part of its file's path, which is the same in any clone."""
    return pl.struct(name=pl.col(path).str.split("/").list.last(), line="line").hash().reinterpret(signed=True)


class EditKey(Shape):
    session_id: str
    edited_at: Time
    key: int


@step(EditKey, scope="session")
def edit_keys(judged_edits: pl.DataFrame) -> pl.DataFrame:
    """The `key` of each telling line that a session added. A commit that has none of them carries nothing of it."""
    edits = under_each_path(_sought(judged_edits).select("session_id", "edited_at", "path", "moved_to", "lines"))
    lines = edits.explode("lines").unnest("lines").filter("telling")
    return lines.select("session_id", "edited_at", key=line_key("path")).unique().sort(pl.all())


class EditRun(Run):
    session_id: str


@step(EditRun, scope="session")
def edit_runs(judged_edits: pl.DataFrame) -> pl.DataFrame:
    """Each run of a session's lines that a formatter may have joined."""
    runs = traceable(judged_edits).select("session_id", "runs").explode("runs").unnest("runs").drop_nulls()
    return runs.unique(maintain_order=True).sort("session_id", maintain_order=True)
