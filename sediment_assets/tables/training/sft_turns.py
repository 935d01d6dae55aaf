"""Each conversation once, with a mark on every answer that says whether to learn it."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Said, Thought, ToolCalls, Tools, TrainerTextMessage, TrainerToolMessage
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import BY_TIME, CALL, Derived, attach, derived, first_reason, sift, skipped
from sediment_assets.shapes.scalars import Id
from sediment_assets.shapes.shape import Shape, Stored, about
from sediment_assets.sources.claude_code.vocabulary import PARTIAL
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.sessions.turn_roles import roles_of
from sediment_assets.tables.training.conversations import map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, RECIPE, SCHEMA_ID, RecipeMetadata
from sediment_assets.tables.training.leaks import OVERLAPS
from sediment_assets.tables.training.screening import MASKED
from sediment_assets.tables.training.turn_marks import CONTEXT, INHERITED, TRAINED, deeds, with_reasons

BATCH = 500
SKIPS = {
    **CONTEXT,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    "nothing_to_learn": "No turn of the conversation is a shipped edit or part of a repair.",
}
_CONVERSATION = ["session_id", "segment"]
Reason = Literal[(*TRAINED, *CONTEXT, INHERITED)]  # type: ignore[valid-type]


class Mark(Shape, schema="training-rows/turn-mark/v1", own=True):
    """Whether to learn an assistant message."""

    train: bool = about("Whether it carries loss.")
    reason: Reason = about("Why, or why not.")
    inference_call_id: Id | None = about("The call that wrote it; null if it is inherited.")


class MarkedMessage(Mark, schema="trainer-messages/marked-message/v1", own=True):
    """An assistant message with its mark."""

    role: Literal["assistant"] = about("The author.")
    thinking: Annotated[Thought, Stored.OMITTED]
    content: Annotated[Said, Stored.OMITTED]
    tool_calls: Annotated[ToolCalls, Stored.OMITTED]
    replaces: list[str] = about("The passages that its edits expect their files to hold.")


class TurnsMetadata(RecipeMetadata, schema="training-rows/sft-turns-metadata/v1", own=True):
    """Where a marked conversation comes from."""

    recipe_id: Annotated[Literal["sft_turns"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/sft-turns/v1.json"], SCHEMA_ID]
    completion_id: Id = about("The last call. The conversation is its request and its response.")
    inference_call_ids: list[Id] = about("The calls whose responses carry loss, oldest first.")


class MarkedConversation(Shape, schema="training-rows/sft-turns/v1", own=True):
    """One conversation, with a mark on each assistant message."""

    messages: list[Annotated[TrainerTextMessage | MarkedMessage | TrainerToolMessage, Stored.JSON]] = about(
        "The conversation. Learn only the assistant messages whose `train` is true."
    )
    marks: list[Mark] = about("The marks of its assistant messages again, in order, for queries.")
    tools: Tools
    metadata: Annotated[TurnsMetadata, METADATA]


def _ends(calls: pl.DataFrame, inference_calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Each conversation's last call. If that has no chat form, the conversation ends with its last evidence."""
    evidence = calls.filter(pl.col("shipped") | pl.col("repair"))
    ends = pl.concat(rows.unique(_CONVERSATION, keep="last") for rows in (evidence, calls)).unique(CALL)
    lasts = inference_calls.join(ends, on=CALL, how="semi")
    mapped = map_calls(lasts, messages, batch_calls=BATCH).drop("prompt", "completion")
    ends = ends.select(CALL, "segment", "place", "first").join(mapped, on=CALL)
    ends = ends.join(
        lasts.select(CALL, "session_id", "observed_at", messages=pl.concat_list("input_messages", "output_messages")),
        on=CALL,
    )
    return ends.sort(pl.col("failure").is_null(), "place").unique(_CONVERSATION, keep="last")


def _marks(said: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """A mark for each assistant message of each conversation."""
    spans = turns.select("last", CALL, "reason", place=pl.int_ranges("place", pl.col("place") + pl.col("length")))
    answers = attach(said.filter(pl.col("answers") > 0), spans.explode("place"), ["last", "place"])
    reason = pl.col("reason").fill_null(INHERITED)
    mark = pl.struct(train=reason.is_in(list(TRAINED)), reason=reason, inference_call_id=CALL)
    return answers.group_by("last").agg(
        marks=mark.repeat_by("answers").explode(),
        inference_call_ids=pl.col(CALL).filter(reason.is_in(list(TRAINED))).unique(maintain_order=True),
    )


@training_table(MarkedConversation, scope="session", order=BY_TIME, key=["first"], skips=SKIPS, mapper=LenientMapper)
def sft_turns(
    turns: pl.DataFrame,
    sft_shipped: pl.DataFrame,
    sft_repairs: pl.DataFrame,
    call_standings: pl.DataFrame,
    leaked_calls: pl.DataFrame,
    unfit_calls: pl.DataFrame,
    judged_edits: pl.DataFrame,
    tool_calls: pl.DataFrame,
    check_runs: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Supervised examples: each conversation once. Shipped edits, repairs and the reading before them carry loss."""
    calls = inference_calls.select(
        CALL,
        "output_messages",
        place=pl.col("input_messages").list.len().cast(pl.Int64),
        length=pl.col("output_messages").list.len(),
        shipped=pl.col(CALL).is_in(sft_shipped[CALL].implode()),
        repair=pl.col(CALL).is_in(sft_repairs["inference_call_ids"].explode().implode()),
        partial=pl.col(CALL).is_in(requests.filter(pl.col("flags").list.contains(PARTIAL))[CALL].implode()),
    )
    calls = turns.select(CALL, *_CONVERSATION).join(calls.filter(pl.col("length") > 0), on=CALL)
    calls = attach(calls, leaked_calls.select(CALL, leak="reason"), CALL)
    calls, overlapping = sift(calls, "call", pl.when(leak=OVERLAPS).then("leak"))
    barren = ~(pl.col("shipped") | pl.col("repair")).any().over(_CONVERSATION)
    calls, idle = sift(calls.sort(*_CONVERSATION, "place"), "call", nothing_to_learn=barren)
    rows = _ends(calls.with_columns(first=pl.first(CALL).over(_CONVERSATION)), inference_calls, messages)
    calls = attach(calls, rows.select(*_CONVERSATION, "failure", last=CALL, end="place"), _CONVERSATION)
    calls, unusable = sift(calls, "call", pl.col("failure"), no_evidence=pl.col("place") > pl.col("end"))

    said = rows.select(last=CALL, hash="messages", place=pl.int_ranges(pl.col("messages").list.len()))
    said = said.explode("hash", "place")
    roles = roles_of(pl.concat([said["hash"], calls["output_messages"].explode()]), messages)
    said = attach(said, roles.select("hash", "answers", "person_speaks"), "hash")
    asked = said.select("last", "place", request=pl.col("person_speaks").cum_sum())
    unfit = first_reason(redacted_answer=pl.col(CALL).is_in(unfit_calls.filter(reason=MASKED)[CALL].implode()))
    calls = attach(calls.with_columns(unfit=pl.coalesce(unfit, "leak")), asked, ["last", "place"])
    calls = attach(calls, call_standings.select(CALL, "shortfall"), CALL)
    calls = with_reasons(attach(calls, deeds(tool_calls, check_runs, roles), CALL), judged_edits)

    rows = rows.join(_marks(said, calls), left_on=CALL, right_on="last")
    context = skipped(calls.filter(~pl.col("reason").is_in(list(TRAINED))), "call")
    rows = described(rows.drop("segment", "place"), requests, session_tools, session_sides)
    return derived(rows.sort(BY_TIME), overlapping, idle, unusable, context)
