"""Whole conversations of successful sessions, so that reading, searching and testing are taught too."""

import polars as pl

from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.frames import Derived, attach, derived, first_reason, sift
from sediment_assets.derive.refusals import CALL
from sediment_assets.derive.rollouts import likenesses
from sediment_assets.exports.conversations import map_calls
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.exports.requests import described
from sediment_assets.exports.success import HALF

BATCH = 500
CONVERSATION = ["session_id", "task"]


def _successes(openings: pl.DataFrame, session_standings: pl.DataFrame, rollout_commits: pl.DataFrame) -> Derived:
    verdicts = rollout_commits.filter("selected").select(
        "session_id", "verdict", flaky=pl.col("ci_resolution").struct["suspected_flake"]
    )
    rows = attach(session_standings.join(openings, on="session_id", how="semi"), verdicts, "session_id")
    source = first_reason(
        shipped=pl.col("surviving_share") >= HALF,
        resolved_ci_pass=(pl.col("verdict") == "passed") & ~pl.col("flaky"),
    )
    return sift(
        rows.with_columns(eligibility_source=source),
        "session",
        pl.col("shortfall"),
        unreliable_ci_resolution=source.is_null() & pl.col("flaky"),
        mostly_not_shipped=source.is_null() & pl.col("surviving_share").is_not_null(),
        no_eligibility_source=source.is_null(),
    )


def _replayed(calls: pl.DataFrame, lasts: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Add whether the conversation of each call's last call `holds` its response. One that was rewound it does not."""
    likeness = messages.likeness()
    held = lasts.select(last=CALL, said=likenesses(lasts["messages"], likeness)).explode("said").unique()
    calls = calls.with_columns(said=likenesses(calls["output_messages"], likeness).list.last())
    return attach(calls, held.with_columns(holds=True), ["last", "said"])


def sft_trajectories(
    openings: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    refusals: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    offered_tools: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
) -> Derived:
    """One row per conversation of a session that shipped or passed CI, unless a person refused a part of it."""
    sessions, failures = _successes(openings, session_standings, rollout_commits)
    refused = pl.col(CALL).is_in(refusals.filter(pl.col("overturned").is_null())[CALL].implode())
    calls = attach(openings, inference_calls.select(CALL, "output_messages"), CALL)
    calls = calls.join(sessions, on="session_id", how="semi", maintain_order="left")
    answered = pl.col("output_messages").list.len() > 0
    calls, unfit = sift(
        calls.with_columns(last=pl.col(CALL).filter(answered).last().over(CONVERSATION)),
        "call",
        no_tool_use=~pl.col("used_tool").any().over(CONVERSATION),  # a title, a summary or another errand of the client
        edit_refused=refused.any().over(CONVERSATION),
    )
    lasts = inference_calls.join(calls, left_on=CALL, right_on="last", how="semi")
    lasts = lasts.with_columns(messages=pl.concat_list("input_messages", "output_messages"))
    mapped = map_calls(lasts, messages, memo, LenientMapper, BATCH).drop("prompt", "completion")
    calls, unusable = sift(
        attach(_replayed(calls, lasts, messages), mapped.select("failure", last=CALL), "last"),
        "call",
        pl.col("failure"),
        response_not_replayed=pl.col("holds").is_null(),
    )
    rows = calls.group_by("last").agg(inference_call_ids=CALL).rename({"last": CALL}).join(mapped, on=CALL)
    rows = rows.join(lasts.select(CALL, "session_id", "observed_at", "messages"), on=CALL).join(
        sessions, on="session_id"
    )
    return derived(
        described(rows, requests, offered_tools, session_splits).sort("observed_at", CALL), failures, unfit, unusable
    )
