"""Whole sessions: their turns, the commits that they made, and what CI said of those."""

import polars as pl

from sediment_assets.contracts.artifacts import CommitRef, Turn
from sediment_assets.contracts.services import Messages
from sediment_assets.derive.decisions import attach_decisions
from sediment_assets.derive.edits import EDIT
from sediment_assets.derive.frames import COMMIT, EDGE, Derived, attach, derived, first_reason, packed, skipped
from sediment_assets.derive.repositories import named
from sediment_assets.derive.threads import threaded


def likenesses(lists: pl.Series, likeness: pl.DataFrame) -> pl.Series:
    """Lists of message hashes, as lists of numbers that are equal where the messages say the same."""
    return lists.list.eval(pl.element().replace_strict(likeness["hash"], likeness["likeness"], return_dtype=pl.Int64))


def turns(inference_calls: pl.DataFrame, replies: pl.DataFrame, messages: Messages, upstream: bool) -> Derived:
    """Each call's `new_messages` and `segment`. A call that does not continue the one before opens a segment."""
    likeness = messages.likeness()
    calls = inference_calls.select("inference_call_id", "input_messages", "output_messages").join(
        replies.select("inference_call_id", "session_id", "observed_at", "answered"), on="inference_call_id"
    )
    calls = calls.sort("session_id", "observed_at", "inference_call_id")
    calls = calls.with_columns(
        asked=likenesses(calls["input_messages"], likeness), said=likenesses(calls["output_messages"], likeness)
    )
    follows = (pl.col("session_id") == pl.col("session_id").shift()).fill_null(False)
    asked, history, reply = pl.col("asked"), pl.col("asked").shift(), pl.col("said").shift()
    known, replayed = history.list.len().fill_null(0), reply.list.len().fill_null(0)
    calls = calls.with_columns(
        first_reason(
            prior_output_absent=follows & ~pl.col("answered").shift(),
            input_history_changed=follows & (asked.list.head(known) != history),
            prior_output_not_replayed=follows & (asked.list.slice(known, replayed) != reply),
        )
    )
    continues = follows & pl.col("reason").is_null()
    calls = calls.with_columns(known=pl.when(continues).then(known).otherwise(0), segment=(~continues).cum_sum())
    calls = calls if upstream else threaded(calls)
    new_messages = pl.col("input_messages").list.slice(pl.col("known"))
    rows = calls.select("inference_call_id", "session_id", new_messages=new_messages, segment="segment")
    return derived(rows, skipped(calls, "segment_break"))


def _copies(edit_survivals: pl.DataFrame, alike: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The commits that carry nothing of a session but what an earlier one does."""
    piece = [*EDIT, "file_path", "repository"]
    work = pl.concat([edit_survivals, alike], how="diagonal").select(*piece, "commit_sha", "session_id")
    ordered = work.join(commits, on=COMMIT).sort(pl.col("parents").list.len() > 1, "place")
    marked = ordered.with_columns(original=pl.struct(piece).is_first_distinct())
    return marked.group_by(EDGE).agg(pl.col("original").any()).filter(~pl.col("original"))


def session_commits(
    session_splits: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    attributions: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    commits: pl.DataFrame,
    upstream: bool,
) -> Derived:
    """Each session's commits, in order: those noted for it, and those in which it won a file."""
    noted = noted_sessions.join(session_splits, on="session_id", how="semi").with_columns(noted=True)
    known = ["session_id"] if upstream else EDGE
    won = attributions.select(EDGE).unique().join(noted, on=known, how="anti").with_columns(noted=False)
    commits = commits.select(*COMMIT, "committed_at", "parents", place=pl.int_range(pl.len()))
    timed = attach(pl.concat([noted, won]), commits.drop("parents"), COMMIT)
    if upstream:
        return Derived(timed.sort("session_id", pl.col("committed_at").fill_null(0), *COMMIT))
    alike = attributions.filter(matched_by="tokens")
    copies = _copies(edit_survivals, alike, commits).join(noted.join(alike, on=EDGE), on=EDGE, how="anti")
    # A commit that no mirror has is most likely newer than those that one has.
    rows = timed.join(copies, on=EDGE, how="anti").sort("session_id", "place", *COMMIT, nulls_last=True)
    return derived(rows, skipped(timed.join(copies, on=EDGE, how="semi"), "commit", "repeated_work"))


def rollouts(
    turns: pl.DataFrame,
    replies: pl.DataFrame,
    developer_decisions: pl.DataFrame,
    session_commits: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    repositories: pl.DataFrame,
    session_splits: pl.DataFrame,
) -> Derived:
    """One row per session that has a call."""
    decisions, unattached = attach_decisions(
        developer_decisions.join(session_splits, on="session_id", how="semi"), replies, within_session=True
    )
    rows = attach(turns, replies.select("inference_call_id", "completion", "tool_calls"), "inference_call_id")
    segments = (
        attach(rows, decisions, "inference_call_id")
        .group_by("session_id", "segment", maintain_order=True)
        .agg(segments=packed(Turn))
        .group_by("session_id")
        .agg("segments")
    )
    made = attach(named(session_commits, repositories), ci_resolutions.select(*COMMIT, "ci_outcomes"), COMMIT)
    observations = pl.col("session_commit_observations").sort_by(COMMIT).explode()
    ends = (
        attach(made, observed_edges, EDGE)
        .group_by("session_id")
        .agg(
            observations,
            noted=pl.col("noted").any(),
            commits=pl.struct(*CommitRef.model_fields, "repository"),
            terminal_outcomes=pl.col("ci_outcomes").explode(),
        )
    )
    source = pl.when("noted").then(pl.lit("git_notes")).otherwise(pl.lit("jaccard"))
    rows = attach(attach(session_splits, segments, "session_id"), ends, "session_id")
    return Derived(rows.with_columns(attribution_source=source).drop("noted"), unattached)
