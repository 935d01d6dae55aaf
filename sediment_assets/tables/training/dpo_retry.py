"""Pairs of an edit that was refused or did not apply, and the edit that took its place."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, first_fault
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Prompt, Response, Tools
from sediment_assets.engine.table import Otherwise
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.records import AGAIN
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, sift
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import Count, Id
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import escape, unescape
from sediment_assets.sources.vocabulary import replacement_of
from sediment_assets.tables.outcomes.standings import CALL_SHORTFALLS, with_shortfall
from sediment_assets.tables.sessions.call_decisions import called_at
from sediment_assets.tables.sessions.openings import typed
from sediment_assets.tables.sessions.refusals import NAMED, OVERTURNED, named_calls, refused_sides
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.training.conversations import BATCH, PROMPTLESS, map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import (
    METADATA,
    RECIPE,
    SCHEMA_ID,
    Feedback,
    RecipeMetadata,
)
from sediment_assets.tables.training.needs import a_retry

ORDER = ["observed_at", *NAMED]
_SIDES = pl.Schema({"rejected": pl.List(pl.String), "chosen": pl.List(pl.String), "flaw": pl.String()})
SKIPS = {
    **CALL_SHORTFALLS,
    **OVERTURNED,
    **BAD_MESSAGE,
    **PROMPTLESS,
    "no_retry": "No applied edit of the same file followed.",
    "edit_not_found": "The refused tool call, or its retry, is in no stored response.",
    "retry_refused": "The retry was refused too.",
    "retry_elsewhere": "The next edit of the file makes another change, so it is no alternative to the rejected one.",
    "retry_knew_more": "The retry of an edit that did not apply quotes or writes something that the prompt lacks.",
}


class RetryMetadata(RecipeMetadata, schema="training-rows/dpo-retry-metadata/v1", own=True):
    """The evidence behind a pair, and what the retry knew that the prompt does not say."""

    recipe_id: Annotated[Literal["dpo_retry"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/dpo-retry-pair/v1.json"], SCHEMA_ID]
    label_source: Literal["explicit_reject", "did_not_apply"] = about("What speaks against the rejected edit.")
    rejected_completion_id: Id = about("The call that made the rejected edit. The prompt is its request.")
    chosen_completion_id: Id = about("The call that made the accepted edit.")
    chosen_model: Id | None = about("That call's model, if known.")
    file_path: Id = about("The file of both edits, as the agent spelled it.")
    feedback: Feedback
    hidden_messages: Count = about("How many messages the retry saw that the prompt lacks, the feedback among them.")
    retry_linkage_id: Id | None = about("The fact that ties a refused edit to its retry.")
    rejection_id: Id | None = about("The fact that holds the refused text, if there is one.")


class RetryPair(Shape, schema="training-rows/dpo-retry-pair/v1", own=True):
    """An edit that was refused or did not apply, and its retry, as two answers to the first one's request."""

    prompt: Prompt
    chosen: Response = about("The accepted tool call alone: the words around it answer feedback that the prompt lacks.")
    rejected: Response = about("The rejected tool call alone.")
    tools: Tools
    metadata: Annotated[RetryMetadata, METADATA]


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n") if any(map(str.isalnum, line))}


def _alike(one: set[str], other: set[str]) -> bool:
    return 2 * len(one & other) >= min(len(one), len(other)) > 0


def _same_place(refused: Row, retry: Row) -> bool:
    """The next edit of a file may be another step, such as an import, and so no alternative to the refused one."""
    old, new = zip(*(map(_lines, replacement_of(edit)) for edit in (refused, retry)), strict=True)
    return not old[1] or _alike(*old) or (bool(old[0]) and _alike(*new))


def _sides(*stored: Row) -> tuple[list[str], list[str], str | None]:
    tools: list[Row] = [
        tool | {"name": unescape(tool["name"]), "arguments": json.loads(tool["arguments"])} for tool in stored
    ]
    mapper = LenientMapper({})
    chats = [mapper.convert(mapper.parse(json.dumps({"role": "assistant", "parts": [tool]})), {}) for tool in tools]
    refused, retry = (tool["arguments"] for tool in tools)
    flaw = "refused_text_applied" if refused == retry else None if _same_place(refused, retry) else "retry_elsewhere"
    return list(map(json.dumps, chats[0])), list(map(json.dumps, chats[1])), flaw or first_fault(chats)


def _corrections(hidden: pl.Series, messages: Messages) -> Iterator[str | None]:
    """The first thing that the person said in each list of messages."""
    for batch in hidden.to_frame().iter_slices(BATCH):
        texts = messages.texts(batch.to_series().explode())
        for hashes in batch.to_series().to_list():
            yield next(map(escape, typed(json.loads(texts[digest]) for digest in hashes)), None)


def _retries(retry_linkages: pl.DataFrame, replies: pl.DataFrame, refusals: pl.DataFrame) -> pl.DataFrame:
    links, key = retry_linkages.sort("occurred_at", "retry_linkage_id"), "retry_linkage_id"
    accepted = links.select(key, "session_id", called_at(key), call_id=pl.col("accepted_call_id"))
    again = links["accepted_call_id"] == links["rejected_call_id"] + AGAIN
    accepted = accepted.with_columns(call_id=pl.when(again).then(links["rejected_call_id"]).otherwise("call_id"))
    retries = attach(named_calls(accepted, replies).filter(owners=1), refusals.select(*NAMED, refused=True), NAMED)
    retries = retries.select(key, chosen_completion_id=CALL, retry="tool", retry_refused="refused")
    refused = named_calls(refused_sides(links), replies).select(*NAMED, key, "file_path")
    return attach(refused.unique(NAMED, keep="first"), retries, key)


def _refused(refusals: pl.DataFrame, retry_linkages: pl.DataFrame, replies: pl.DataFrame) -> Derived:
    return sift(
        attach(refusals, _retries(retry_linkages, replies, refusals), NAMED).with_columns(
            label_source=pl.lit("explicit_reject")
        ),
        "refusal",
        pl.col("overturned"),
        no_retry=pl.col("retry_linkage_id").is_null(),
        edit_not_found=pl.col("tool").is_null() | pl.col("retry").is_null(),
        retry_refused=pl.col("retry_refused"),
    )


def _misfitting(misfits: pl.DataFrame, replies: pl.DataFrame) -> Derived:
    rows, unpaired = sift(misfits.with_columns(detail="tool_call_id"), "refusal", pl.col("unpaired"))
    calls = replies.join(rows, on="session_id", how="semi").select(CALL, "observed_at", tool="tool_calls")
    tools = calls.explode("tool").with_columns(call_id=pl.col("tool").struct["id"]).unique(NAMED, keep="first")
    retries = tools.select(chosen_completion_id=CALL, retry_tool_call_id="call_id", retry="tool")
    rows = rows.rename({"tool_call_id": "call_id", "retry_inference_call_id": "chosen_completion_id"})
    rows = attach(attach(rows, tools, NAMED), retries, ["chosen_completion_id", "retry_tool_call_id"])
    return Derived(rows.with_columns(label_source=pl.lit("did_not_apply"), file_path=pl.col("paths").list[0]), unpaired)


NOT_REFUSED = Otherwise("not_refused", "No edit of the call was refused or did not fit, and it is no pair's retry.")


@training_table(
    RetryPair,
    scope="session",
    order=ORDER,
    key=NAMED,
    skips=SKIPS,
    feedback=True,
    mapper=LenientMapper,
    otherwise=[NOT_REFUSED],
    needs=[a_retry],
)
def dpo_retry(
    refusals: pl.DataFrame,
    misfits: pl.DataFrame,
    retry_linkages: pl.DataFrame,
    replies: pl.DataFrame,
    call_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Preference pairs: an edit that was refused or did not apply, and the retry that changed the same place."""
    refused, misfitting = _refused(refusals, retry_linkages, replies), _misfitting(misfits, replies)
    pairs = pl.concat([refused.rows, misfitting.rows], how="diagonal").sort(ORDER, maintain_order=True)
    pairs = with_shortfall(pairs, call_standings, "chosen_completion_id")
    sides = pl.DataFrame([_sides(*tools) for tools in pairs.select("tool", "retry").iter_rows()], _SIDES, orient="row")
    calls = inference_calls.join(pairs, on=CALL, how="semi")
    pairs = attach(pairs.hstack(sides).drop("tool", "retry"), map_calls(calls, messages), CALL)
    rows, unusable = sift(
        pairs,
        "refusal",
        pl.col("flaw"),
        pl.col("shortfall"),
        pl.col("prompt_failure"),
        first_reason(promptless=pl.col("prompt").list.len() == 0),
    )
    retried = inference_calls.select(chosen_completion_id=CALL, chosen_model="model", seen="input_messages")
    rows = attach(rows, retried.join(rows, on="chosen_completion_id", how="semi"), "chosen_completion_id")
    hidden = rows.select(pl.col("seen").list.set_difference("prompt")).to_series()
    rows = rows.drop("seen", "completion", "completion_id").with_columns(
        pl.col("feedback").fill_null(pl.Series(_corrections(hidden, messages), dtype=pl.String)),
        rejected_completion_id=CALL,
        hidden_messages=hidden.list.len(),
    )
    return derived(described(rows, requests, session_tools, session_sides), refused.skips, misfitting.skips, unusable)
