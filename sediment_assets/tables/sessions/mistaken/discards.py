"""Edits that were thrown away after a person's correction."""

import json

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, attach
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import escape
from sediment_assets.tables.sessions.openings import typed

MOST = 0.8
_CORRECTION = r"(?is)^(?:no)+[,.!]|^.{0,200}?\b(?:not what I|I do ?n.?t (?:like|want)|should ?n.?t|wrong)\b"
"""Words that find fault. A wish to undo or to try another way may be a change of mind."""


class Discard(Shape):
    session_id: str
    position: int
    path: str
    feedback: str


@step(Discard, scope="session")
def discards(rewrites: pl.DataFrame, tool_calls: pl.DataFrame, turns: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Each edit of a file that the agent mostly took out again, in answer to the person's next words."""
    edit = ["session_id", "position", "path"]
    lost = rewrites.filter(pl.col("rewritten_lines").cum_sum().over(edit) >= MOST * pl.col("lines"))
    lost = lost.unique(edit, keep="first", maintain_order=True)
    turns = turns.with_row_index("turn")
    places = attach(tool_calls.select("session_id", "position", CALL), turns.select(CALL, "turn"), CALL).drop(CALL)
    lost = lost.join(places, on=["session_id", "position"]).join(
        places.rename({"position": "rewritten_at", "turn": "until"}), on=["session_id", "rewritten_at"]
    )
    between = lost.select(*edit, turn=pl.int_ranges(pl.col("turn") + 1, pl.col("until") + 1, dtype=pl.UInt32))
    between = between.explode("turn").join(turns.select("turn", "new_messages"), on="turn").explode("new_messages")
    texts = messages.texts(between["new_messages"].drop_nulls().unique())
    words = [(digest, escape("\n".join(typed([json.loads(text)])))) for digest, text in texts.items()]
    said = pl.DataFrame(words, {"new_messages": pl.Binary, "feedback": pl.String}, orient="row")
    rows = between.join(said.filter(pl.col("feedback") != ""), on="new_messages").filter(pl.len().over(edit) == 1)
    return rows.filter(pl.col("feedback").str.contains(_CORRECTION)).select(*Discard.model_fields).sort(edit)
