"""Sessions as trajectories, a row for each unbroken segment."""

import polars as pl

from sediment_assets.contracts.rlvr_rows import NemoGymRolloutRow, RLVRDecisionRow, RLVRTurnRow, SedimentRolloutRow
from sediment_assets.contracts.services import Memo, Messages
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, field_of_each, packed, sift
from sediment_assets.exports.representation import row_faults
from sediment_assets.exports.success import without_false_passes
from sediment_assets.exports.verdicts import ambiguous_commits, with_verdict, with_verification

SEGMENT = ["session_id", "segment_index"]


def segments(rollouts: pl.DataFrame) -> Derived:
    """Each segment's `turns`. Their messages stay hashes until a row is written."""
    numbered = rollouts.select(
        "org_id", "session_id", "segments", segment_index=pl.int_ranges(pl.col("segments").list.len())
    )
    turns = numbered.explode("segments", "segment_index").explode("segments").unnest("segments")
    brief = pl.struct(pl.element().struct[name] for name in RLVRDecisionRow.model_fields)
    turns = turns.with_columns(pl.col("decisions").list.eval(brief))
    instance_id = pl.format("{}-{}-seg{}", "org_id", *SEGMENT)
    return Derived(turns.group_by(*SEGMENT, instance_id=instance_id).agg(turns=packed(RLVRTurnRow)).sort(SEGMENT))


def _sessions(rollouts: pl.DataFrame, rollout_commits: pl.DataFrame) -> pl.DataFrame:
    """Each session with its verdict, and with every outcome of its commits as `verifier_results`."""
    by_id = pl.col("terminal_outcomes").list.eval(pl.element().sort_by(pl.element().struct["outcome_id"]))
    sessions = with_verdict(rollouts.drop("segments", "session_commit_observations"), rollout_commits)
    return sessions.with_columns(verifier_results=by_id).drop("terminal_outcomes")


def sediment_rollouts(
    segments: pl.DataFrame,
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: bool,
) -> Derived:
    """One row per segment, with the CI resolution of each of its session's commits."""
    ids = "session_commit_observation_ids"
    resolved = rollout_commits.drop_nulls("ci_resolution").sort(COMMIT)
    evidence = resolved.group_by("session_id").agg(pl.col(ids).explode().sort(), ci_resolutions="ci_resolution")
    sessions = attach(_sessions(rollouts, rollout_commits).drop(ids, "commits"), evidence, "session_id")
    rows, short = without_false_passes(attach(segments, sessions, "session_id"), "segment", session_standings, upstream)
    sound = sift(rows, "segment", row_faults(rows, SedimentRolloutRow, messages, memo))
    return derived(*sound, short, ambiguous_commits(rollout_commits))


def nemo_gym_rollouts(
    segments: pl.DataFrame,
    rollouts: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    verifiers: pl.DataFrame,
    messages: Messages,
    memo: Memo,
    upstream: bool,
) -> Derived:
    """One row per segment, rewarded by the verdict on its session's last commit."""
    tested, made = (field_of_each(column, "repo").list.unique() for column in ("verifier_results", "commits"))
    names = pl.when(tested.list.len() > 0).then(tested).otherwise(made)
    repo = pl.coalesce("repo", pl.when(names.list.len() == 1).then(names.list.first()))
    sessions = with_verification(_sessions(rollouts, rollout_commits).with_columns(repo=repo), verifiers)
    rows = attach(segments, sessions.drop("commits"), "session_id")
    rows, short = without_false_passes(rows, "segment", session_standings, upstream)
    rows = rows.with_columns(input=pl.col("turns").list.first().struct["new_messages"])
    sound = sift(rows, "segment", row_faults(rows, NemoGymRolloutRow, messages, memo))
    return derived(*sound, short, ambiguous_commits(rollout_commits))
