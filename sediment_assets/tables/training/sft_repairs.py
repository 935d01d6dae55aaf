"""What an agent did from seeing a check fail to running it again with success."""

import json
from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Prompt, Tools
from sediment_assets.engine.table import Otherwise
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import BY_TIME, CALL, Derived, attach, derived, sift
from sediment_assets.shapes.scalars import Content, Id
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS
from sediment_assets.tables.sessions.checks.runners import Kind
from sediment_assets.tables.sessions.openings import typed
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.training.conversations import map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, RECIPE, SCHEMA_ID, RecipeMetadata
from sediment_assets.tables.training.needs import a_repair

BATCH = 200
SKIPS = {
    **CALL_SHORTFALLS,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    "test_removed": "The repair deleted a test, or only took assertions out.",
    "test_skipped": "The repair marked a test to be skipped.",
    "check_silenced": "The repair told a linter or a type checker to look away.",
    "person_stepped_in": "A person spoke between the failure and the pass.",
    "same_responses": "The same responses repaired another check too, which has the row.",
}
NO_REPAIR = Otherwise("no_repair", "The call is in no repair, or in one whose skip names its last call.")
_TAILS = pl.Schema({"completion": pl.List(pl.String), "helped": pl.Boolean()})


class RepairMetadata(RecipeMetadata, schema="training-rows/sft-repair-metadata/v1", own=True):
    """The check that a run of responses repaired."""

    recipe_id: Annotated[Literal["sft_repairs"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/sft-repair/v1.json"], SCHEMA_ID]
    completion_id: Id = about("The last call, which ran the check again.")
    inference_call_ids: list[Id] = about("The calls whose responses the completion holds, oldest first.")
    failed_tool_call_id: Id = about("The tool call of the failing run, as in repairs.")
    passed_tool_call_id: Id = about("The tool call of the passing run.")
    check: Content = about("The check, as in check_runs.")
    kind: Kind = about("What it checks.")


class RepairSample(Shape, schema="training-rows/sft-repair/v1", own=True):
    """One repair: the conversation up to a check's failure, and what the agent did until that check passed."""

    prompt: Prompt = about("The conversation up to the check's failure.")
    completion: Prompt = about(
        "The responses to learn, with their tools' results between them. The last runs the check."
    )
    tools: Tools
    metadata: Annotated[RepairMetadata, METADATA]


def _with_calls(repairs: pl.DataFrame, turns: pl.DataFrame, call_standings: pl.DataFrame) -> pl.DataFrame:
    """Add the calls from the one that was shown the failure to the one that ran the check again."""
    calls = attach(turns.select(CALL).with_row_index("turn"), call_standings.select(CALL, "shortfall"), CALL)
    spans = repairs.join(calls.select(ended_in=CALL, first="turn"), on="ended_in").join(calls, on=CALL)
    spans = spans.select("index", turn=pl.int_ranges("first", pl.col("turn") + 1, dtype=pl.UInt32)).explode("turn")
    each = spans.join(calls, on="turn", maintain_order="left").group_by("index")
    return attach(repairs, each.agg(pl.col("shortfall").drop_nulls().first(), inference_call_ids=CALL), "index")


def _with_completions(rows: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    found = []
    for batch in rows.select("prompt", "whole").iter_slices(BATCH):
        mapper = LenientMapper(texts := messages.texts(batch["whole"].explode()))
        for prompt, whole in batch.iter_rows():
            helped = any(typed(json.loads(texts[digest]) for digest in whole[len(prompt) :]))
            shown = len(mapper.prompt(prompt).texts)
            found.append((mapper.prompt(whole).texts[shown:], helped))
    return rows.drop("whole").hstack(pl.DataFrame(found, _TAILS, orient="row"))


@training_table(
    RepairSample,
    scope="session",
    order=BY_TIME,
    key=[CALL, "failed_tool_call_id"],
    skips=SKIPS,
    mapper=LenientMapper,
    otherwise=[NO_REPAIR],
    needs=[a_repair],
)
def sft_repairs(
    repairs: pl.DataFrame,
    turns: pl.DataFrame,
    call_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Supervised examples: from a failing check, through the agent's edits, to the same check passing."""
    rows = repairs.drop("failed_inference_call_id").with_row_index()
    rows = rows.rename({"passed_inference_call_id": CALL, "flags": "evasions"})
    lasts = inference_calls.join(rows, on=CALL, how="semi")
    rows = attach(rows, map_calls(lasts, messages, batch_calls=BATCH).drop("prompt", "completion"), CALL)
    rows, unfit = sift(
        _with_calls(rows, turns, call_standings).with_columns(detail="failed_tool_call_id"),
        "repair",
        pl.col("evasions").list.first(),
        pl.col("shortfall"),
        pl.col("failure"),
        same_responses=~pl.struct("ended_in", CALL).is_first_distinct(),
    )
    rows = attach(rows, lasts.select(CALL, whole=pl.concat_list("input_messages", "output_messages")), CALL)
    rows = attach(rows, inference_calls.select(ended_in=CALL, shown=pl.col("input_messages").list.len()), "ended_in")
    rows = _with_completions(rows.with_columns(prompt=pl.col("whole").list.head(pl.col("shown"))), messages)
    rows, helped = sift(rows.drop("index"), "repair", person_stepped_in=pl.col("helped"))
    return derived(
        described(rows, requests, session_tools, session_sides).sort(BY_TIME, maintain_order=True), unfit, helped
    )
