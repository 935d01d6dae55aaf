"""Responses with a verdict of their own, for training on unpaired preferences."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Prompt, Response, Tools
from sediment_assets.engine.table import Otherwise
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import BY_TIME, CALL, Derived, attach, derived, field_of_each, first_reason, sift
from sediment_assets.shapes.scalars import CallId, Id
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS
from sediment_assets.tables.sessions.mistakes import Kind
from sediment_assets.tables.sessions.refusals import OVERTURNED
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.training.conversations import PROMPTLESS, map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, RECIPE, SCHEMA_ID, Feedback, RecipeMetadata

SKIPS = {
    **CALL_SHORTFALLS,
    **OVERTURNED,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    **PROMPTLESS,
    "mixed_verdicts": "One edit of the call was refused or mistaken, and another accepted.",
    "no_label_source": "No person chose to accept or refuse the call, and nothing of it shipped.",
}


class KTOMetadata(RecipeMetadata, schema="training-rows/kto-metadata/v1", own=True):
    """Why a response is desirable or not."""

    recipe_id: Annotated[Literal["kto"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/kto-sample/v1.json"], SCHEMA_ID]
    completion_id: CallId
    label_source: Literal["explicit_accept", "shipped", "explicit_reject", Kind] = about("The evidence for the label.")
    feedback: Feedback
    decision_ids: list[Id] = about("The decisions on the call, sorted.")
    rejection_ids: list[Id] = about("The facts that hold its refused text, sorted.")


class KTOSample(Shape, schema="training-rows/kto-sample/v1", own=True):
    """One call with a verdict of its own, which needs no rival."""

    prompt: Prompt
    completion: Response = about("The response that was judged.")
    label: bool = about("Whether it is desirable.")
    tools: Tools
    metadata: Annotated[KTOMetadata, METADATA]


NO_DECISION = Otherwise("no_decision", "No accept or refusal names the call, and no edit of it was mistaken.")


@training_table(
    KTOSample, scope="session", order=BY_TIME, skips=SKIPS, feedback=True, mapper=LenientMapper, otherwise=[NO_DECISION]
)
def kto(
    call_decisions: pl.DataFrame,
    refusals: pl.DataFrame,
    mistakes: pl.DataFrame,
    call_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Unpaired preferences: each call that was accepted or shipped, labelled true, or refused or mistaken, false."""
    decision, overturned = pl.element().struct, pl.col("overturned")
    decided = call_decisions.select(
        CALL,
        decision_ids=field_of_each("decisions", "decision_id").list.sort(),
        accepted=field_of_each("decisions", "accepted").list.any(),
        chosen=pl.col("decisions").list.eval(decision["accepted"] & decision["explicit"]).list.any(),
    )
    refused = refusals.group_by(CALL).agg(
        pl.col("feedback", "overturned").first(ignore_nulls=True),
        rejection_ids=pl.col("rejection_id").drop_nulls().sort(),
        refused=pl.lit(True),
    )
    standings = call_standings.select(CALL, "shortfall", shipped=pl.col("surviving_lines") > 0)
    judged = inference_calls.select(CALL, "session_id", "observed_at").join(
        pl.concat([decided.select(CALL), refused.select(CALL), mistakes.select(CALL)]), on=CALL, how="semi"
    )
    source = first_reason(
        first_reason(explicit_reject=pl.col("refused")),
        pl.col("mistake"),
        explicit_accept=pl.col("chosen"),
        shipped=pl.col("shipped"),
    )
    mistaken = mistakes.select(CALL, "mistake", "mixed", correction="feedback")
    label = pl.col("refused").is_null() & pl.col("mistake").is_null()
    for evidence in (decided, refused, mistaken, standings):
        judged = attach(judged, evidence, CALL)
    labelled, unlabelled = sift(
        judged.with_columns(label_source=source, label=label, feedback=pl.coalesce("feedback", "correction")),
        "call",
        overturned,
        pl.when("label").then("shortfall"),
        mixed_verdicts=(pl.col("refused") & pl.col("accepted")) | pl.col("mixed"),
        no_label_source=pl.col("label_source").is_null(),
    )
    calls = inference_calls.join(labelled, on=CALL, how="semi")
    mapped = labelled.join(map_calls(calls, messages), on=CALL)
    rows, unusable = sift(mapped, "call", pl.col("failure"), promptless=pl.col("prompt").list.len() == 0)
    rows = described(rows, requests, session_tools, session_sides)
    return derived(rows.sort(BY_TIME), unlabelled, unusable)
