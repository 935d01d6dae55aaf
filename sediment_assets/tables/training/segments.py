"""Sessions as trajectories, a row for each unbroken segment."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Part, ToolCallPart
from sediment_assets.frames import Derived, packed
from sediment_assets.shapes.scalars import CallId, Content, Count, Harness, InteractionMode
from sediment_assets.shapes.shape import Shape, Stored, about

SEGMENT = ["session_id", "segment_index"]
FIRST_CALL = pl.col("turns").list.first().struct["inference_call_id"]
"""It names a segment for good, whose index moves when an earlier one arrives."""
SegmentIndex = Annotated[Count, about("Which of the session's segments this is, from 0.")]


class RLVRDecisionRow(Shape, schema="training-rows/rlvr-decision/v2"):
    """A decision on a turn, in brief."""

    accepted: bool = about("Whether the edit was taken.")
    explicit: bool = about("Whether a person chose.")
    agent_harness: Harness
    interaction_mode: InteractionMode = about("How the edit was offered.")
    file_path: str = about("The edited file; empty if the client named none.")


class RLVRInferenceMessageRow(Shape, schema="training-rows/rlvr-inference-message/v2"):
    """A message as it was captured."""

    role: Content = about("Who wrote it.")
    parts: list[Part] = about("Its content, in order.")
    finish_reason: Annotated[Content, Stored.OMITTED] = about("Why the model stopped.")


CapturedMessages = list[Annotated[RLVRInferenceMessageRow, Stored.JSON]]


class RLVRTurnRow(Shape, schema="training-rows/rlvr-turn/v3"):
    """One call of a segment."""

    inference_call_id: CallId
    new_messages: CapturedMessages = about("What the request adds to the request before it.")
    completion: Content = about("The response's text and the strings of its tool arguments, a line each.")
    tool_calls: list[ToolCallPart] = about("The response's tool calls.")
    decisions: list[RLVRDecisionRow] = about("The decisions on the call, oldest first.")


Turns = Annotated[list[RLVRTurnRow], about("The segment's calls, in order.")]


class Segment(Shape):
    session_id: str
    segment_index: int
    instance_id: str
    turns: list[RLVRTurnRow]


@step(Segment, scope="session")
def segments(rollouts: pl.DataFrame) -> Derived:
    """Each segment's `turns`. Their messages stay hashes until a row is written."""
    numbered = rollouts.select(
        "org_id", "session_id", "segments", segment_index=pl.int_ranges(pl.col("segments").list.len())
    )
    turns = numbered.explode("segments", "segment_index").explode("segments").unnest("segments")
    brief = pl.struct(pl.element().struct[name] for name in RLVRDecisionRow.model_fields)
    turns = turns.with_columns(pl.col("decisions").list.eval(brief))
    instance_id = pl.format("{}-{}-seg{}", "org_id", *SEGMENT)
    return Derived(turns.group_by(*SEGMENT, instance_id=instance_id).agg(turns=packed(RLVRTurnRow)).sort(SEGMENT))
