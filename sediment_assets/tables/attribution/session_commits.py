"""The commits that each session made."""

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, EDGE, Derived, attach, derived, skipped
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.attribution.noted_sessions import Edge
from sediment_assets.tables.sessions.judged_edits import EDIT

SKIPS = {"repeated_work": "The commit only repeats earlier work of the session, as a squash or a merge does."}


def _copies(edit_survivals: pl.DataFrame, alike: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The commits that carry nothing of a session but what an earlier one does."""
    piece = [*EDIT, "file_path", "repository"]
    work = pl.concat([edit_survivals, alike], how="diagonal").select(*piece, "commit_sha", "session_id")
    ordered = work.join(commits, on=COMMIT).sort(pl.col("parents").list.len() > 1, "place")
    marked = ordered.with_columns(original=pl.struct(piece).is_first_distinct())
    return marked.group_by(EDGE).agg(pl.col("original").any()).filter(~pl.col("original"))


class SessionCommit(Edge):
    noted: bool


@step(SessionCommit, scope="session", via={"commits": BY_COMMIT}, skips=SKIPS)
def session_commits(
    session_sides: pl.DataFrame,
    noted_sessions: pl.DataFrame,
    attributions: pl.DataFrame,
    edit_survivals: pl.DataFrame,
    commits: pl.DataFrame,
    upstream: Upstream,
) -> Derived:
    """Each session's commits, in order: those noted for it, and those in which it won a file."""
    noted = noted_sessions.join(session_sides, on="session_id", how="semi").with_columns(noted=True)
    known = ["session_id"] if upstream else EDGE
    won = attributions.select(EDGE).unique().join(noted, on=known, how="anti").with_columns(noted=False)
    commits = commits.select(*COMMIT, "committed_at", "parents", "place")
    timed = attach(pl.concat([noted, won]), commits.drop("parents"), COMMIT)
    if upstream:
        return Derived(timed.sort("session_id", pl.col("committed_at").fill_null(0), *COMMIT))
    alike = attributions.filter(matched_by="tokens")
    copies = _copies(edit_survivals, alike, commits).join(noted.join(alike, on=EDGE), on=EDGE, how="anti")
    # A commit that no mirror has is most likely newer than those that one has.
    rows = timed.join(copies, on=EDGE, how="anti").sort("session_id", "place", *COMMIT, nulls_last=True)
    return derived(rows, skipped(timed.join(copies, on=EDGE, how="semi"), "commit", "repeated_work"))
