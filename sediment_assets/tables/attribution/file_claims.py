"""Each session's claim to the files of commits that carry its edits. Lines weigh by their length."""

import polars as pl

from sediment_assets.engine.table import Via, step
from sediment_assets.frames import CALL, COMMIT, FILE, attach
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.fields import CommitId
from sediment_assets.tables.sessions.lines import share_of

CARRIERS = Via("file_claims", COMMIT)
"""The rows about the commits that carry the sessions' edits."""
_CLAIM = ["session_id", *FILE]
_HALF = 0.5


class ClaimedLine(Shape):
    line: int
    length: int
    in_commit: int
    file_length: int
    carried: int


def _summed(lines: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return lines.group_by(*key, "line", "length", "in_commit", "file_length").agg(pl.sum("carried"))


def _shares(lines: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The `share` of its file that the lines with each key make up."""
    length = (pl.min_horizontal("carried", "in_commit") * pl.col("length")).sum()
    share = share_of(length, pl.first("file_length")).clip(0, 1)  # two edits may wrap one line differently
    return _summed(lines, key).group_by(key).agg(share=share)


def _strongest(calls: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Of calls that wrote as much, the last one wins."""
    return calls.sort("similarity_score", "edited_at", CALL).unique(key, keep="last")


class FileClaim(CommitId):
    session_id: str
    file_path: str
    inference_call_id: str
    edited_at: Time
    similarity_score: float
    lines: list[ClaimedLine]


@step(FileClaim, scope="session")
def file_claims(carried_lines: pl.DataFrame) -> pl.DataFrame:
    """For each session and file that carries its edits, the call that wrote most of it.

    If the session wrote under half of the file, it lists its `lines`, since others may have written enough of the rest.
    """
    calls = _shares(carried_lines, [*_CLAIM, CALL, "edited_at"]).rename({"share": "similarity_score"})
    short = _shares(carried_lines, _CLAIM).filter(pl.col("share") < _HALF)
    lines = _summed(carried_lines.join(short, on=_CLAIM, how="semi"), _CLAIM).sort(*ClaimedLine.model_fields)
    listed = lines.group_by(_CLAIM).agg(lines=pl.struct(*ClaimedLine.model_fields))
    return attach(_strongest(calls, _CLAIM), listed, _CLAIM).sort(_CLAIM)


def winning_claims(file_claims: pl.DataFrame) -> pl.DataFrame:
    """The best claim to each file, and whether all its claims together have `explained` half of it."""
    together = _shares(file_claims.select(*FILE, "lines").explode("lines").unnest("lines"), FILE)
    claims = file_claims.with_columns(alone=(pl.col("lines").list.len() == 0).any().over(FILE)).drop("lines")
    rows = attach(_strongest(claims, FILE), together, FILE)
    return rows.with_columns(explained=pl.col("alone") | (pl.col("share") >= _HALF)).drop("alone", "share", "edited_at")
