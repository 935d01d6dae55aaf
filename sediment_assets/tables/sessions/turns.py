"""What each call adds to its conversation."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import MessageRef, Messages, likenesses
from sediment_assets.frames import Derived, derived, first_reason, skipped
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.threads import threaded


class CallTurn(Shape):
    inference_call_id: str
    session_id: str
    new_messages: list[MessageRef]
    segment: int


@step(CallTurn, scope="org")
def turns(inference_calls: pl.DataFrame, replies: pl.DataFrame, messages: Messages, upstream: Upstream) -> Derived:
    """Each call's `new_messages` and `segment`. A call that does not continue the one before opens a segment."""
    likeness = messages.likeness()
    calls = inference_calls.select("inference_call_id", "input_messages", "output_messages").join(
        replies.select("inference_call_id", "session_id", "observed_at", "answered"), on="inference_call_id"
    )
    calls = calls.sort("session_id", "observed_at", "inference_call_id")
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
    rows = calls.select("inference_call_id", "session_id", new_messages=new_messages, segment="segment")
    return derived(rows, skipped(calls, "segment_break"))
