"""Which call each decision judged."""

import polars as pl

from sediment_assets.contracts.agent_facts import DeveloperDecision
from sediment_assets.derive.frames import Derived, derived, first_reason, packed, skipped
from sediment_assets.derive.retention import EDIT

_GESTURE = ["agent_harness", "session_id", "call_id", "accepted", "explicit", "interaction_mode", "occurred_at"]


def attach_decisions(decisions: pl.DataFrame, calls: pl.DataFrame, *, within_session: bool) -> Derived:
    """The `decisions` of each call that has some. A decision joins the one call that has its id among `call_ids`."""
    has_file, has_id = pl.col("file_path") != "", pl.col("call_id").is_not_null()
    # Codex reports one gesture twice: at once without its file, and then with it.
    echo = (pl.col("agent_harness") == "codex") & has_id & ~has_file & has_file.any().over(_GESTURE)
    key = ["session_id", "call_id"] if within_session else ["call_id"]
    aliases = calls.select("inference_call_id", "session_id", call_id="call_ids").explode("call_id")
    owners = aliases.group_by(key).agg(
        pl.col("inference_call_id").min(), owners=pl.len(), owner_session=pl.col("session_id").min()
    )
    judged = (
        decisions.filter(~echo)
        .join(owners, on=key, how="left")
        .with_columns(
            first_reason(
                missing_decision_call_id=~has_id,
                unmatched_decision_call_id=pl.col("owners").is_null(),
                ambiguous_decision_call_id=pl.col("owners") > 1,
                decision_session_mismatch=pl.col("owner_session") != pl.col("session_id"),
            )
        )
    )
    attached = judged.filter(pl.col("reason").is_null()).sort("occurred_at", "decision_id")
    rows = attached.group_by("inference_call_id").agg(decisions=packed(DeveloperDecision)).sort("inference_call_id")
    return derived(rows, skipped(judged.drop("inference_call_id"), "decision", fact_id="decision_id"))


def call_decisions(developer_decisions: pl.DataFrame, edit_scores: pl.DataFrame, replies: pl.DataFrame) -> Derived:
    """The decisions of each call, among all calls. A missing retention score is taken from the edit's observation."""
    scored = developer_decisions.join(edit_scores.select(*EDIT, "score"), on=EDIT, how="left")
    filled = scored.with_columns(pl.coalesce("edit_retention_score", "score"))
    return attach_decisions(filled, replies, within_session=False)
