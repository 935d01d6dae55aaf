"""The calls that would make an evaluation flatter a model. Sessions are compared by hashes, and never by text."""

import json
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.quarantine.citations import citing
from sediment_assets.engine.services import PolicyFiles, Upstream
from sediment_assets.engine.table import Blocks, step
from sediment_assets.facts.messages import Messages, each_text, request_hashes, text_batches
from sediment_assets.frames import CALL, among
from sediment_assets.policy.policy import EvaluationPolicy
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.training.passages import (
    Passage,
    answers_in,
    examples_in,
    hashed_lines,
    held,
    passages,
    unseen,
)

OVERLAPS = "overlaps_evaluation_set"
LEAKS = {
    OVERLAPS: "It holds a passage of the policy's own evaluation set.",
    "also_in_train": "It is in eval, and a train session has the same prompt, or a train row the same patch.",
    "answer_in_train": "It is in eval, and its answer stands in train sessions, or in a train row of the table.",
    "holds_eval_answer": "It is in train, and its patch, task or feedback holds the answer of an eval call.",
}
_LINES = pl.Schema({"hash": pl.Binary(), "lines": pl.List(pl.Int64)})
HELD_OUT = pl.col("split") == "eval"


def _lines_of(hashes: pl.Series, messages: Messages) -> pl.DataFrame:
    """The distinct `lines` of each message that has any."""
    batches = (pl.DataFrame({"hash": list(t), "text": list(t.values())}) for t in text_batches(hashes, messages))
    found = (hashed_lines(texts).group_by("hash").agg(lines=pl.col("line").unique()) for texts in batches)
    return pl.concat([_LINES.to_frame(), *found])


def _said(inference_calls: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """The `hash` of each message that each call adds to its conversation."""
    calls = turns.join(inference_calls.select(CALL, "output_messages"), on=CALL)
    return calls.select("session_id", hash=pl.concat_list("new_messages", "output_messages")).explode("hash").unique()


class SessionLines(Shape):
    session_id: str
    lines: list[int]


@step(SessionLines, scope="session")
def session_lines(
    inference_calls: pl.DataFrame, turns: pl.DataFrame, messages: Messages, upstream: Upstream
) -> pl.DataFrame:
    """The hash of each line that was said in a session, by anyone. Empty under Sediment 0.6.1's rules."""
    said = _said(inference_calls, turns.clear() if upstream else turns)
    each = said.join(_lines_of(said["hash"], messages), on="hash").group_by("session_id")
    return each.agg(pl.col("lines").explode().unique().sort()).sort("session_id")


def train_lines(session_lines: Blocks, session_sides: pl.DataFrame) -> Iterator[pl.Series]:
    """The lines of the train sessions, which any table may show to a model, a block at a time."""
    for block in among(session_lines, "session_id", session_sides.filter(~HELD_OUT)["session_id"]):
        yield block["lines"].explode().drop_nulls()


class Answer(Passage):
    session_id: str
    inference_call_id: str


@step(Answer, scope="session")
def eval_answers(
    inference_calls: pl.DataFrame, session_sides: pl.DataFrame, messages: Messages, upstream: Upstream
) -> pl.DataFrame:
    """Each passage of three lines or more in the response of an eval call."""
    calls = inference_calls.join(session_sides.filter(HELD_OUT & (not upstream)), on="session_id", how="semi")
    said = calls.select("session_id", CALL, hash="output_messages").explode("hash").drop_nulls()
    texts = each_text(said["hash"], messages)
    found = passages(((key, draft) for key, text in texts for draft in answers_in(json.loads(text))), pl.Binary)
    rows = said.join(found, left_on="hash", right_on="owner", maintain_order="left_right")
    return rows.sort("session_id", CALL, maintain_order=True)


@step(Answer, scope="org")
def unseen_answers(eval_answers: pl.DataFrame, session_lines: Blocks, session_sides: pl.DataFrame) -> pl.DataFrame:
    """What train sessions lack of each eval answer. One that needs nothing more stands in them."""
    return unseen(eval_answers, train_lines(session_lines, session_sides))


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
) -> pl.DataFrame:
    """The calls with a message, in their request or their response, that holds a passage of the evaluation set."""
    if evaluation_passages.is_empty():
        return inference_calls.clear()
    lines = _lines_of(_said(inference_calls, turns)["hash"], messages).select(holder="hash", line="lines")
    holders = held(evaluation_passages, lines.explode("line"))["holder"].implode()
    whole = pl.concat_list("input_messages", "output_messages")
    return inference_calls.filter(whole.list.eval(pl.element().is_in(holders)).list.any()).sort("session_id", CALL)


class SessionRequests(Shape):
    session_id: str
    requests: list[int]
    inference_call_ids: list[str] = about("The call that sent each. Empty in a train session.")


@step(SessionRequests, scope="session")
def session_requests(inference_calls: pl.DataFrame, session_sides: pl.DataFrame, upstream: Upstream) -> pl.DataFrame:
    """The hash of each request of a session. Empty under Sediment 0.6.1's rules."""
    calls = inference_calls.clear() if upstream else inference_calls
    calls = calls.select("session_id", CALL, requests=request_hashes(calls)).join(session_sides, on="session_id")
    each = calls.sort("session_id", CALL).group_by("session_id", maintain_order=True)
    return each.agg("requests", inference_call_ids=pl.col(CALL).filter(HELD_OUT))


class BarredCall(SessionCall):
    reason: str


def barred(calls: dict[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(each.select("session_id", CALL, reason=pl.lit(reason)) for reason, each in calls.items())


@step(BarredCall, scope="org")
def leaked_calls(
    session_requests: pl.DataFrame, unseen_answers: pl.DataFrame, overlapping_calls: pl.DataFrame
) -> pl.DataFrame:
    """Each call that no table may have as an answer, with the `reason`."""
    named = pl.col("inference_call_ids").list.len() > 0
    trained = session_requests.filter(~named).select(pl.col("requests").explode())
    asked = session_requests.filter(named).rename({"inference_call_ids": CALL}).explode("requests", CALL)
    found = {
        OVERLAPS: overlapping_calls,
        "also_in_train": asked.join(trained, on="requests", how="semi"),
        "answer_in_train": unseen_answers.filter(pl.col("needed") <= 0),
    }
    return barred(found).unique(CALL, keep="first").sort(CALL)


def answering(rows: pl.DataFrame, calls: pl.Series) -> pl.Series:
    """The places of the rows that have one of these calls as an answer."""
    answers = rows.select("inference_call_ids") if "inference_call_ids" in rows else rows
    return citing(answers, calls.to_frame("fact_id").with_columns(fact_table=pl.lit("inference_calls")))
