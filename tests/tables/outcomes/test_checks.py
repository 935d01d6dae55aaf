"""The outcome tables pass their own checks, and rows that contradict their evidence do not."""

import polars as pl

from sediment_assets.tables.outcomes.pr_outcomes import reverted_by_a_revert_in_force
from sediment_assets.tables.outcomes.session_outcomes import abandoned_sessions_made_no_commit


def test_an_undone_pull_request_lists_a_revert_in_force(varied):
    rows = varied.rows("pr_outcomes")
    assert list(reverted_by_a_revert_in_force(rows)) == []
    without = rows.filter(repo="acme/api").with_columns(pl.col("reverts").list.head(0))
    assert list(reverted_by_a_revert_in_force(without)) == ["counts acme/api#2 as undone, and lists no revert in force"]


def test_an_abandoned_session_made_no_commit(varied):
    rows, commits = varied.rows("session_outcomes"), varied.rows("session_commits")
    assert list(abandoned_sessions_made_no_commit(rows, commits)) == []
    wrong = rows.filter(pl.col("session_id").is_in(["api-fix", "api-dropped"])).with_columns(status=pl.lit("abandoned"))
    assert list(abandoned_sessions_made_no_commit(wrong, commits)) == [
        "calls the session api-fix abandoned, though it made a commit"
    ]
