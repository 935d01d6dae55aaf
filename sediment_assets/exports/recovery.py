"""Recoveries as training rows."""

import polars as pl

from sediment_assets.contracts.measures import RecoveryRow
from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.frames import Derived, derived, field_of_each, first_reason, sift, skipped
from sediment_assets.exports.representation import row_faults
from sediment_assets.exports.success import true_fixes


def _listed_calls(samples: pl.DataFrame, side: str) -> pl.DataFrame:
    evidenced = field_of_each(f"{side}_attribution_evidence", "inference_call_id")
    calls = samples.select("index", evidenced=evidenced, inference_call_id=f"{side}_inference_call_ids")
    return calls.explode("inference_call_id")


def recovery(
    recovery_samples: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    undone_commits: pl.DataFrame,
    commits: pl.DataFrame,
    replies: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: bool,
) -> Derived:
    """One row per recovery whose fix stood. It is held out if the session of any call behind either commit is."""
    fixes = recovery_samples.with_columns(commit_sha="fixed_commit_sha")
    samples, short = (
        Derived(recovery_samples) if upstream else true_fixes(fixes, ci_resolutions, undone_commits, commits)
    )
    samples = samples.with_row_index()
    sides = replies.select("inference_call_id", "session_id").join(session_splits, on="session_id")
    calls = pl.concat(_listed_calls(samples, side) for side in ("failed", "fixed"))
    calls = calls.join(sides, on="inference_call_id", how="left")
    held_out = pl.col("index").is_in(calls.filter(split="eval")["index"].implode())
    samples = samples.with_columns(split=first_reason(eval=held_out, train=~held_out)).drop("index")
    rows, faulty = sift(samples, "pair", row_faults(samples, RecoveryRow, messages, memo))
    unexplained = calls.filter(~pl.col("evidenced").list.contains(pl.col("inference_call_id")))
    return derived(
        rows,
        short,
        faulty,
        skipped(unexplained, "call", "attribution_evidence_absent"),
        skipped(calls.filter(pl.col("split").is_null()), "call", "inference_call_not_found"),
    )
