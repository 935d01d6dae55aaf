"""Which edit took out the lines of which earlier one."""

import json

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, text_batches
from sediment_assets.frames import attach
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import escape
from sediment_assets.sources.vocabulary import Edit, edits_of
from sediment_assets.tables.sessions.lines import hashed, plain_lines

_SIDES = ["added", "removed"]
_FILE = {"said_in": pl.Binary(), "tool_call_id": pl.String(), "path": pl.String()}
_TEXTS = pl.Schema(_FILE | dict.fromkeys(_SIDES, pl.List(pl.String)))


class Rewrite(Shape):
    session_id: str
    position: int = about("That of the earlier edit.")
    thread: str
    path: str
    lines: int = about("The distinct telling lines that it added to the file.")
    rewritten_at: int = about("The position of the later edit.")
    rewritten_lines: int = about("How many of them that took out, and no edit put back.")


def _removed(edit: Edit) -> list[str] | None:
    """None if it writes the whole file anew. That is not known of a notebook's cell, or of a patch without lines."""
    anew = edit.removed is None and not edit.in_patch and not edit.path.endswith(".ipynb")
    return None if anew else plain_lines("", edit.removed or ())


def _read(texts: dict[bytes, str]) -> pl.DataFrame:
    files = [
        (digest, part["id"], escape(edit.path), plain_lines("", edit.added), _removed(edit))
        for digest, text in texts.items()
        for part in json.loads(text)["parts"]
        if part["type"] == "tool_call"
        for edit in edits_of(part["name"], part["arguments"])
    ]
    return pl.DataFrame(files, _TEXTS, orient="row").with_columns(hashed(pl.col(side)) for side in _SIDES)


@step(Rewrite, scope="session")
def rewrites(tool_calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Each applied edit of a file with each later one of its conversation that took out lines of it for good."""
    edits = tool_calls.filter(pl.col("paths").list.len() > 0, status="ok")
    files = pl.concat([_read({}), *map(_read, text_batches(edits["said_in"], messages))])
    edits = edits.join(files, on=["said_in", "tool_call_id"], maintain_order="left_right")
    added, removed = (
        edits.select("session_id", "position", "thread", "path", side)
        .explode(side)
        .unnest(side)
        .filter("telling")
        .unique(maintain_order=True)
        for side in _SIDES
    )
    edit, line = ["session_id", "position", "thread", "path"], ["thread", "path", "line"]
    last = added.filter(pl.struct("session_id", "line").is_last_distinct())  # else it was moved, or put back
    anew = edits.filter(pl.col("removed").is_null()).select("thread", "path", rewritten_at="position")
    gone = pl.concat([last.join(removed.select(*line, rewritten_at="position"), on=line), last.join(anew, on=line[:2])])
    gone = gone.filter(pl.col("rewritten_at") > pl.col("position")).sort("rewritten_at")
    counts = gone.unique([*edit, "line"], keep="first").group_by(*edit, "rewritten_at").len("rewritten_lines")
    rows = attach(counts, added.group_by(edit).len("lines"), edit)
    return rows.sort(*edit, "rewritten_at")
