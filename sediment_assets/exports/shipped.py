"""Responses to imitate because their edits reached the default branch."""

import polars as pl

from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, sift
from sediment_assets.derive.survival import SURVIVING_SHARE
from sediment_assets.exports.conversations import map_calls
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.exports.requests import described
from sediment_assets.exports.success import with_shortfall

CALL = "inference_call_id"


def _landings(survivals: pl.DataFrame) -> pl.DataFrame:
    """Each call's best commit, and the files that shipped. A merge of a commit does not ship its lines again."""
    where = ["repo", "repository_identity", "committed_at", "place"]
    commits = survivals.group_by(CALL, *COMMIT).agg(pl.col(where).first(), pl.sum("surviving_lines"))
    best = commits.sort(-pl.col("surviving_lines"), "place").unique(CALL, keep="first")
    files = survivals.group_by(CALL).agg(file_paths=pl.col("file_path").unique().sort())
    return best.drop("surviving_lines", "place").join(files, on=CALL)


def sft_shipped(
    edit_survivals: pl.DataFrame,
    judged_edits: pl.DataFrame,
    call_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    offered_tools: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
) -> Derived:
    """One row per call whose edits reached the default branch, unless it falls short."""
    edited = judged_edits.group_by(CALL, "session_id").agg(
        observed_at=pl.first("edited_at"), refused=~pl.col("applied").all()
    )
    committed = edited.join(edit_survivals, on=CALL, how="semi")
    landed = _landings(edit_survivals.filter("on_default_branch"))
    calls = inference_calls.join(landed, on=CALL, how="semi")
    candidates = committed.join(landed, on=CALL).join(map_calls(calls, messages, memo, LenientMapper), on=CALL)
    candidates = candidates.with_columns(pl.col("failure").fill_null(pl.when("refused").then(pl.lit("edit_refused"))))
    candidates = attach(candidates, call_standings.drop("session_id"), CALL)
    rows, unusable = sift(
        candidates, "completion", pl.col("shortfall"), pl.col("failure"), promptless=pl.col("prompt").list.len() == 0
    )
    rows = described(rows, requests, offered_tools, session_splits).with_columns(SURVIVING_SHARE)
    elsewhere = with_shortfall(committed.join(landed, on=CALL, how="anti"), call_standings)
    _, unshipped = sift(elsewhere, "completion", pl.col("shortfall"), not_on_default_branch=pl.lit(True))
    return derived(rows.sort("observed_at", CALL), unshipped, unusable)
