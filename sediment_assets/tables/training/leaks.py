"""What would make an evaluation flatter a model: answers that it was trained on. Text is read once for each message."""

import json
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.quarantine.citations import citing
from sediment_assets.engine.quarantine.quotes import QUOTED
from sediment_assets.engine.services import Memo, PolicyFiles, Upstream
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages, request_hashes
from sediment_assets.frames import CALL, first_reason
from sediment_assets.policy.policy import EvaluationPolicy
from sediment_assets.shapes.kinds import kind_of
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.training.passages import (
    Passage,
    added_by,
    answers_in,
    examples_in,
    hashed_lines,
    held,
    passages,
    unseen,
)

BATCH = 2000
OVERLAPS = "overlaps_evaluation_set"
LEAKS = {
    OVERLAPS: "It holds a passage of the policy's own evaluation set.",
    "also_in_train": "It is in eval, and a train session has the same prompt, or a train row the same patch.",
    "answer_in_train": "It is in eval, and its answer stands in train sessions, or in a train row of the table.",
    "holds_eval_answer": "It is in train, and its patch, task or feedback holds the answer of an eval call.",
}
_PATCHES = cs.by_name(*QUOTED[:3], require_all=False)
_TEXTS = cs.by_name(*QUOTED, "test_patch", "statement", require_all=False)
_LINES = pl.Schema({"hash": pl.Binary(), "lines": pl.List(pl.Int64)})
_ANSWERS = pl.Schema({"hash": pl.Binary(), "answers": pl.List(kind_of(Passage).dtype)})
_held_out = pl.col("split") == "eval"


def _lines_of(hashes: pl.Series, messages: Messages, memo: Memo) -> pl.DataFrame:
    """The distinct `lines` of each message."""

    def read(batch: pl.DataFrame) -> pl.DataFrame:
        texts = messages.texts(batch["hash"])
        lines = hashed_lines(pl.DataFrame({"hash": list(texts), "text": list(texts.values())}))
        return batch.join(lines.group_by("hash").agg(lines=pl.col("line").unique()), on="hash", how="left")

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(map(read, new.iter_slices(BATCH)))

    return memo("message_lines", hashes.drop_nulls().unique().to_frame("hash"), _LINES, compute).drop_nulls()


def _said(inference_calls: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """The `hash` of each message that each call adds to its conversation."""
    calls = turns.join(inference_calls.select(CALL, "output_messages"), on=CALL)
    return calls.select("session_id", hash=pl.concat_list("new_messages", "output_messages")).explode("hash").unique()


class SessionLines(Shape):
    session_id: str
    lines: list[int]


@step(SessionLines, scope="session")
def session_lines(
    inference_calls: pl.DataFrame, turns: pl.DataFrame, messages: Messages, memo: Memo, upstream: Upstream
) -> pl.DataFrame:
    """The hash of each line that was said in a session, by anyone. Empty under Sediment 0.6.1's rules."""
    said = _said(inference_calls, turns.clear() if upstream else turns)
    each = said.join(_lines_of(said["hash"], messages, memo), on="hash").group_by("session_id")
    return each.agg(pl.col("lines").explode().unique().sort()).sort("session_id")


class TrainLine(Shape):
    line: int


@step(TrainLine, scope="org")
def train_lines(session_lines: pl.DataFrame, session_sides: pl.DataFrame) -> pl.DataFrame:
    """Each line of a train session, which any table may show to a model."""
    trained = session_lines.join(session_sides.filter(~_held_out), on="session_id", how="semi")
    return trained.select(line=pl.col("lines").explode().unique().sort())


class Answer(Passage):
    session_id: str
    inference_call_id: str


@step(Answer, scope="session")
def eval_answers(
    inference_calls: pl.DataFrame, session_sides: pl.DataFrame, messages: Messages, memo: Memo, upstream: Upstream
) -> pl.DataFrame:
    """Each passage of three lines or more in the response of an eval call."""

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        texts = (item for batch in new.iter_slices(BATCH) for item in messages.texts(batch["hash"]).items())
        found = passages(((key, draft) for key, text in texts for draft in answers_in(json.loads(text))), pl.Binary)
        return new.join(found.group_by(hash="owner").agg(answers=pl.struct("lines", "needed")), on="hash", how="left")

    calls = inference_calls.join(session_sides.filter(_held_out & (not upstream)), on="session_id", how="semi")
    said = calls.select("session_id", CALL, hash="output_messages").explode("hash").drop_nulls()
    read = memo("answers", said.select("hash"), _ANSWERS, compute).drop_nulls()
    return said.join(read, on="hash", maintain_order="left").explode("answers").unnest("answers")


@step(Answer, scope="org")
def unseen_answers(eval_answers: pl.DataFrame, train_lines: pl.DataFrame) -> pl.DataFrame:
    """What train sessions lack of each eval answer. One that needs nothing more stands in them."""
    return unseen(eval_answers, train_lines)


@step(Passage, scope="org")
def evaluation_passages(evaluation_policy: EvaluationPolicy, files: PolicyFiles) -> pl.DataFrame:
    """The passages of the policy's own evaluation set."""
    return passages(enumerate(examples_in(files(evaluation_policy.digest))), pl.Int64)


class SessionCall(Shape):
    session_id: str
    inference_call_id: str


@step(SessionCall, scope="session")
def overlapping_calls(
    inference_calls: pl.DataFrame,
    turns: pl.DataFrame,
    evaluation_passages: pl.DataFrame,
    messages: Messages,
    memo: Memo,
) -> pl.DataFrame:
    """The calls with a message, in their request or their response, that holds a passage of the evaluation set."""
    if evaluation_passages.is_empty():
        return inference_calls.clear()
    lines = _lines_of(_said(inference_calls, turns)["hash"], messages, memo).select(holder="hash", line="lines")
    holders = held(evaluation_passages, lines.explode("line"))["holder"].implode()
    whole = pl.concat_list("input_messages", "output_messages")
    return inference_calls.filter(whole.list.eval(pl.element().is_in(holders)).list.any())


class LeakedCall(SessionCall):
    reason: str


@step(LeakedCall, scope="org")
def leaked_calls(
    inference_calls: pl.DataFrame,
    session_sides: pl.DataFrame,
    unseen_answers: pl.DataFrame,
    overlapping_calls: pl.DataFrame,
) -> pl.DataFrame:
    """Each call that no table may have as an answer, with the `reason`."""
    calls = inference_calls.select("session_id", CALL, request=request_hashes(inference_calls))
    reason = first_reason(
        overlaps_evaluation_set=pl.col(CALL).is_in(overlapping_calls[CALL].implode()),
        also_in_train=_held_out & (~_held_out).any().over("request"),
        answer_in_train=pl.col(CALL).is_in(unseen_answers.filter(pl.col("needed") <= 0)[CALL].implode()),
    )
    return calls.join(session_sides, on="session_id").with_columns(reason).drop_nulls("reason").sort(CALL)


def answering(rows: pl.DataFrame, calls: pl.Series) -> pl.Series:
    """The places of the rows that have one of these calls as an answer."""
    answers = rows.select("inference_call_ids") if "inference_call_ids" in rows else rows
    return citing(answers, calls.to_frame("fact_id").with_columns(fact_table=pl.lit("inference_calls")))


def _texts(rows: pl.DataFrame, columns: pl.Expr, among: pl.Expr) -> Iterator[tuple[int, str]]:
    for place, *texts in rows.with_row_index("place").filter(among).select("place", columns).iter_rows():
        yield from ((place, unescape(text)) for text in texts if text)


def row_lines(rows: pl.DataFrame, among: pl.Expr) -> pl.DataFrame:
    """Each distinct `line` that some rows have beside their messages, with the row's place as its `holder`."""
    texts = [(place, json.dumps(text)) for place, text in _texts(rows, _TEXTS, among)]
    return hashed_lines(pl.DataFrame(texts, {"holder": pl.UInt32, "text": pl.String}, orient="row")).unique()


def patch_passages(rows: pl.DataFrame) -> pl.DataFrame:
    """What the patch of each eval row adds, with the row's place as its `owner`."""
    drafts = ((place, draft) for place, patch in _texts(rows, _PATCHES, _held_out) for draft in added_by(patch))
    return passages(drafts, pl.UInt32)


def leaks_in(
    rows: pl.DataFrame,
    leaked_calls: pl.DataFrame,
    unseen_answers: pl.DataFrame,
    train_lines: pl.DataFrame,
    evaluation_passages: pl.DataFrame,
) -> dict[str, pl.Series]:
    """For each reason of `LEAKS`, the places of the rows that it holds for."""
    found = {reason: [answering(rows, leaked_calls.filter(reason=reason)[CALL])] for reason in LEAKS}
    lines = row_lines(rows, pl.lit(True))
    found[OVERLAPS].append(held(evaluation_passages, lines)["holder"])
    trained = lines.filter(pl.col("holder").is_in(rows.select(pl.arg_where(~_held_out)).to_series().implode()))
    found["holds_eval_answer"].append(held(unseen_answers.filter(pl.col("needed") > 0), trained)["holder"])
    patches = unseen(patch_passages(rows), train_lines)
    found["answer_in_train"] += [patches.filter(pl.col("needed") <= 0)["owner"], held(patches, trained)["owner"]]
    for name in cs.expand_selector(rows, _PATCHES):
        repeated = _held_out & (~_held_out).any().over(pl.col(name).hash())
        found["also_in_train"].append(rows.select(pl.arg_where(repeated)).to_series())
    return {reason: pl.concat(places) for reason, places in found.items()}
