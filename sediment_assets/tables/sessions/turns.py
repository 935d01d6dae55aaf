"""What each call adds to its conversation."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Doubt, step
from sediment_assets.facts.messages import MessageRef, Messages, call_batches, likenesses
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, skipped
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.threads import stem_of, threaded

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


def _outlined(calls: pl.DataFrame, prompts: pl.Series, messages: Messages) -> pl.DataFrame:
    """Add the little that is compared of each request, so that only a batch of them is held at a time."""
    asked = pl.col("asked")
    parts = {
        "request": asked.hash(),
        "start": asked.list.head(pl.col("known")).hash(),
        "echo": asked.list.slice(pl.col("known"), pl.col("replayed")),
        "stem": stem_of(asked, calls).hash(),
        "whole": pl.concat_list(asked, "said").hash(),
    }
    return pl.concat(
        batch.with_columns(asked=likenesses(prompts.gather(batch["row"]), messages)).with_columns(**parts).drop("asked")
        for batch in call_batches(calls, calls["sent"])
    )


@step(CallTurn, scope="session", skips=SKIPS)
def turns(inference_calls: pl.DataFrame, replies: pl.DataFrame, messages: Messages, upstream: Upstream) -> Derived:
    """Each call's `new_messages` and its session's `segment`, from 0. One that continues no call opens a segment."""
    prompts = inference_calls["input_messages"]
    said = likenesses(inference_calls["output_messages"], messages)
    calls = inference_calls.select(CALL, sent=prompts.list.len(), said=said).with_row_index("row")
    calls = calls.join(replies.select(CALL, "session_id", "observed_at", "answered"), on=CALL)
    calls = calls.sort("session_id", "observed_at", CALL)
    known, reply = pl.col("sent").shift(fill_value=0), pl.col("said").shift()
    calls = _outlined(calls.with_columns(known=known, replayed=reply.list.len().fill_null(0)), prompts, messages)
    follows = (pl.col("session_id") == pl.col("session_id").shift()).fill_null(False)
    calls = calls.with_columns(
        first_reason(
            prior_output_absent=follows & ~pl.col("answered").shift(),
            input_history_changed=follows & (pl.col("start") != pl.col("request").shift()),
            prior_output_not_replayed=follows & (pl.col("echo") != reply),
        )
    )
    continues = follows & pl.col("reason").is_null()
    calls = calls.with_columns(known=pl.when(continues).then(known).otherwise(0), segment=(~continues).cum_sum())
    calls = calls if upstream else threaded(calls)
    added = prompts.to_frame().hstack(attach(inference_calls.select(CALL), calls.select(CALL, "known"), CALL))
    new_messages = added.select(pl.col("input_messages").list.slice(pl.col("known"))).to_series().gather(calls["row"])
    segment = pl.col("segment") - pl.col("segment").min().over("session_id")
    rows = calls.select(CALL, "session_id", new_messages=new_messages, segment=segment)
    return derived(rows, skipped(calls, "segment_break"))
