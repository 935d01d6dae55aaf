"""Which call wrote each changed file of each pushed commit."""

import numpy as np
import polars as pl

from sediment_assets.contracts.policy import AttributionPolicy
from sediment_assets.contracts.services import History, Memo
from sediment_assets.derive.diffs import commit_sections
from sediment_assets.derive.frames import COMMIT, Derived, attach, derived, sift, skipped
from sediment_assets.derive.repositories import named
from sediment_assets.derive.similarity import MATCHES, Matcher, Search

FILE = [*COMMIT, "file_path"]
CODE_SUFFIXES = "py|ts|js|tsx|jsx|go|rs|java|kt|scala|rb|php|cs|cpp|c|h|tf|hcl|sql|sh|bash"
GENERATED = ["package-lock.json", "yarn.lock", "poetry.lock", "uv.lock", ".min.js", ".min.css"]


def changed_code(pushed_commits: pl.DataFrame, commits: pl.DataFrame, history: History, memo: Memo) -> Derived:
    """The text that each pushed commit adds to each code file."""
    sections, unreadable = commit_sections(pushed_commits, commits, history, memo)
    path = pl.col("file_path")
    is_code = path.str.contains(rf"\.(?:{CODE_SUFFIXES})$") & ~path.str.contains_any(GENERATED)
    scorable = is_code & pl.col("added_text").str.contains(r"[^\s\x1c-\x1f]")
    idle = sections.group_by(COMMIT).agg(busy=(scorable | pl.col("reason").is_not_null()).any()).filter(~pl.col("busy"))
    # Paths that differ only in bytes that are not UTF-8 read the same.
    files, twins = sift(sections.filter(scorable), "file", ambiguous_file_path=~pl.struct(FILE).is_first_distinct())
    rows = files.select(*FILE, "added_text").join(pushed_commits, on=COMMIT).sort("pushed_at", *FILE)
    return derived(rows, unreadable, twins, skipped(idle, "commit", "no_code_diff"))


def _matches(files: pl.DataFrame, replies: pl.DataFrame, policy: AttributionPolicy) -> pl.DataFrame:
    found = MATCHES.to_frame().with_columns(attribution_source=pl.lit(None, pl.String))
    if files.is_empty() or replies.is_empty():
        return found
    matcher = Matcher(files, replies)
    for source, rule in (("git_notes", policy.git_notes), ("jaccard", policy.jaccard)):
        grace = policy.post_push_grace_period_minutes
        search = Search(rule.lookback_window_minutes, grace, rule.min_similarity, noted=source == "git_notes")
        won = matcher.best(np.setdiff1d(np.arange(files.height), found["file"].to_numpy()), search)
        found = pl.concat([found, won.with_columns(attribution_source=pl.lit(source))])
    return found


def attributions(
    changed_code: pl.DataFrame,
    replies: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    repositories: pl.DataFrame,
    attribution_policy: AttributionPolicy,
) -> Derived:
    """One row per changed file that a call is like enough. The calls of sessions noted on its commit go first."""
    files = attach(changed_code, noted_sessions.group_by(COMMIT).agg(noted="session_id"), COMMIT)
    calls = replies.select("inference_call_id", "session_id", call=pl.int_range(pl.len()))
    winners = _matches(files, replies, attribution_policy).join(calls, on="call")
    judged = files.select(*FILE, "source_push_id", file=pl.int_range(pl.len())).join(winners, on="file", how="left")
    rows, unmatched = sift(judged, "file", no_match=pl.col("call").is_null())
    rows = rows.drop("file", "call").with_columns(matched_by=pl.lit("tokens"))
    return derived(named(rows, repositories).sort(FILE), unmatched)
