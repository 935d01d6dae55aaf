"""Responses to imitate because their edits reached the default branch."""

import polars as pl

from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.edits import EDIT
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, sift, skipped
from sediment_assets.derive.survival import SURVIVING_SHARE
from sediment_assets.exports.conversations import map_calls
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.exports.requests import described

CALL = "inference_call_id"


def _landings(survivals: pl.DataFrame) -> pl.DataFrame:
    """Each call's best commit, and the lines that shipped. A merge of a commit does not ship its lines again."""
    where = ["repo", "repository_identity", "committed_at", "place"]
    commits = survivals.group_by(CALL, *COMMIT).agg(pl.col(where).first(), pl.sum("surviving_lines"))
    best = commits.sort(-pl.col("surviving_lines"), "committed_at", "place").unique(CALL, keep="first")
    edits = survivals.group_by(EDIT).agg(pl.max("surviving_lines"), pl.min("file_path"))
    totals = edits.group_by(CALL).agg(pl.sum("surviving_lines"), file_paths=pl.col("file_path").unique().sort())
    return best.drop("surviving_lines", "place").join(totals, on=CALL)


def sft_shipped(
    edit_survivals: pl.DataFrame,
    judged_edits: pl.DataFrame,
    undone_calls: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    offered_tools: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
) -> Derived:
    """One row per call whose edits reached the default branch, unless one was refused or is reverted."""
    edited = judged_edits.group_by(CALL, "session_id").agg(
        pl.sum("added_lines"), observed_at=pl.first("edited_at"), refused=~pl.col("applied").all()
    )
    committed = edited.join(edit_survivals, on=CALL, how="semi")
    landed = _landings(edit_survivals.filter("on_default_branch"))
    calls = inference_calls.join(landed, on=CALL, how="semi")
    candidates = committed.join(landed, on=CALL).join(map_calls(calls, messages, memo, LenientMapper), on=CALL)
    candidates = candidates.with_columns(pl.col("failure").fill_null(pl.when("refused").then(pl.lit("edit_refused"))))
    candidates = attach(candidates, undone_calls.select(CALL, "reason"), CALL)
    rows, unusable = sift(
        candidates, "completion", pl.col("reason"), pl.col("failure"), promptless=pl.col("prompt").list.len() == 0
    )
    rows = described(rows, requests, offered_tools, session_splits).with_columns(SURVIVING_SHARE)
    unshipped = skipped(committed.join(landed, on=CALL, how="anti"), "completion", "not_on_default_branch")
    return derived(rows.sort("observed_at", CALL), unshipped, unusable)
