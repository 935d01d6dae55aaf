"""Rollouts that are rewarded by what became of their pull requests."""

import polars as pl

from sediment_assets.contracts.outcomes import OutcomeRolloutRow
from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.frames import Derived, attach, derived, field_of_each, first_reason, sift
from sediment_assets.exports.representation import row_faults


def outcome_rollouts(
    segments: pl.DataFrame,
    session_rewards: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    session_splits: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: bool,
) -> Derived:
    """One row per segment of a session that has a decided pull request, with its outcome reward beside CI's."""
    rewards = session_rewards.select(
        "session_id", "pull_requests", outcome_reward="reward", withheld=pl.col("withheld").is_not_null()
    )
    verdicts = rollout_commits.filter("selected").select("session_id", ci_reward="reward", ci_commit_sha="commit_sha")
    rows = segments.clear() if upstream else segments
    for sessions in (rewards, verdicts, session_standings, session_splits):
        rows = attach(rows, sessions, "session_id")
    in_part = field_of_each("pull_requests", "undone_share").list.eval(pl.element().is_between(0, 1, closed="none"))
    rows, undecided = sift(
        rows,
        "segment",
        first_reason(no_pull_request=pl.col("pull_requests").list.len() == 0),
        pl.when(pl.col("withheld") | (pl.col("outcome_reward") > 0)).then("shortfall"),
        pull_request_open=pl.col("outcome_reward").is_null(),
        partly_reverted=in_part.list.any() & (pl.col("outcome_reward") > 0),
    )
    rows = rows.with_columns(pl.when(pl.col("shortfall").is_null() | (pl.col("ci_reward") == 0)).then("ci_reward"))
    return derived(*sift(rows, "segment", row_faults(rows, OutcomeRolloutRow, messages, memo)), undecided)
