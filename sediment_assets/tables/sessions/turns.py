"""What each call adds to its conversation."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Doubt, step
from sediment_assets.facts.messages import MessageRef, Messages, likenesses
from sediment_assets.frames import CALL, Derived, derived, first_reason, skipped
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.threads import threaded

SKIPS = {
    "prior_output_absent": Doubt("The call before it has no response, so it starts a new segment."),
    "input_history_changed": Doubt("Its request does not begin with the one before it, so it starts a new segment."),
    "prior_output_not_replayed": Doubt("Its request leaves out the response before it, so it starts a new segment."),
}


class CallTurn(Shape):
    inference_call_id: str
    session_id: str
    new_messages: list[MessageRef]
    segment: int


@step(CallTurn, scope="session", skips=SKIPS)
def turns(inference_calls: pl.DataFrame, replies: pl.DataFrame, messages: Messages, upstream: Upstream) -> Derived:
    """Each call's `new_messages` and its session's `segment`, from 0. One that continues no call opens a segment."""
    likeness = messages.likeness()
    calls = inference_calls.select(CALL, "input_messages", "output_messages").join(
        replies.select(CALL, "session_id", "observed_at", "answered"), on=CALL
    )
    calls = calls.sort("session_id", "observed_at", CALL)
    calls = calls.with_columns(
        asked=likenesses(calls["input_messages"], likeness), said=likenesses(calls["output_messages"], likeness)
    )
    follows = (pl.col("session_id") == pl.col("session_id").shift()).fill_null(False)
    asked, history, reply = pl.col("asked"), pl.col("asked").shift(), pl.col("said").shift()
    known, replayed = history.list.len().fill_null(0), reply.list.len().fill_null(0)
    calls = calls.with_columns(
        first_reason(
            prior_output_absent=follows & ~pl.col("answered").shift(),
            input_history_changed=follows & (asked.list.head(known) != history),
            prior_output_not_replayed=follows & (asked.list.slice(known, replayed) != reply),
        )
    )
    continues = follows & pl.col("reason").is_null()
    calls = calls.with_columns(known=pl.when(continues).then(known).otherwise(0), segment=(~continues).cum_sum())
    calls = calls if upstream else threaded(calls)
    new_messages = pl.col("input_messages").list.slice(pl.col("known"))
    segment = pl.col("segment") - pl.col("segment").min().over("session_id")
    rows = calls.select(CALL, "session_id", new_messages=new_messages, segment=segment)
    return derived(rows, skipped(calls, "segment_break"))
