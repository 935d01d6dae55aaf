"""The one rule of success. Each table has its own evidence for a row, and none teaches or rewards what falls short.

Work falls short if it was refused or taken back, if CI failed on it, or if less than half of it was kept. So does a
call with a mistaken edit.
"""

from typing import Literal

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.frames import CALL, COMMIT, Derived, attach, field_of_each, first_reason, sift
from sediment_assets.shapes.scalars import CallId, Count, SessionId, Share
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.attribution.links import BY_COMMIT, BY_DAY
from sediment_assets.tables.git.graph import Graphs
from sediment_assets.tables.sessions.judged_edits import EDIT
from sediment_assets.tables.sessions.lines import share_of

Shortfall = Literal[
    "edit_refused",
    "reverted",
    "partly_reverted",
    "file_deleted",
    "closed_unmerged",
    "abandoned",
    "resolved_ci_failure",
    "mostly_not_shipped",
    "edit_mistaken",
]
REVERTED = {
    "reverted": "The work was reverted.",
    "partly_reverted": "A commit or pull request that holds the work was reverted in part.",
}
SESSION_SHORTFALLS = REVERTED | {
    "file_deleted": "Every file that the session wrote was deleted within 30 days.",
    "closed_unmerged": "The session's pull requests were all closed, and under half of its lines shipped.",
    "abandoned": "The session's accepted edits were not committed within the grace horizon.",
    "resolved_ci_failure": "CI failed on the session's last commit, or it left another branch red.",
    "mostly_not_shipped": "Under half of the lines that the session added were kept.",
}
CALL_SHORTFALLS = SESSION_SHORTFALLS | {
    "edit_refused": "A person refused an edit of the call.",
    "file_deleted": "A file that the call wrote was deleted within 30 days.",
    "closed_unmerged": "The pull requests of the call's session were all closed, and nothing of the call shipped.",
    "resolved_ci_failure": "CI failed on a commit that holds the call's work.",
    "mostly_not_shipped": "Under half of the lines of one of the call's edits were kept.",
    "edit_mistaken": "An edit of the call did not apply, broke a check, or was discarded after a correction.",
}
HALF = 0.5
_LINES = ["added_lines", "surviving_lines", "kept_lines"]
_mostly_lost = pl.col("watched") & (pl.col("kept_lines") < HALF * pl.col("added_lines"))


def with_kept_lines(followed_edits: pl.DataFrame, shipments: pl.DataFrame) -> pl.DataFrame:
    """Add the `surviving_lines` that reached the default branch, and the `kept_lines` that did or still may."""
    lines, mainline = pl.col("surviving_lines"), pl.col("mainline")
    counts = shipments.group_by(EDIT).agg(
        surviving_lines=lines.filter(mainline, "on_default_branch").max(),
        kept_lines=lines.filter(mainline | ~pl.col("settled").any()).max(),
    )
    return attach(followed_edits, counts, EDIT).with_columns(pl.col(_LINES).fill_null(0))


def _failed_calls(shipments: pl.DataFrame, ci_resolutions: pl.DataFrame) -> pl.Series:
    """An edit is judged where it landed or, if CI gave no verdict there, in the last commit of its own that has one."""
    judged = shipments.join(ci_resolutions.select(*COMMIT, "verdict").drop_nulls(), on=COMMIT)
    own = judged.filter(pl.col("mainline") | ~pl.col("is_merge"))
    last = own.sort("mainline", "place", "repository").unique(EDIT, keep="last")
    return last.filter(verdict="failed")[CALL]


class CallStanding(Shape, schema="derived-bundle/call-standing/v1", own=True):
    """What came of a call's work."""

    session_id: SessionId
    inference_call_id: CallId
    added_lines: Count = about("The lines that its edits added to a repository, as far as they can be followed.")
    surviving_lines: Count = about("Those that reached the default branch.")
    shortfall: Shortfall | None = about("Why it is no success; null if nothing speaks against it.")


@step(CallStanding, scope="session", via={"ci_resolutions": BY_COMMIT}, order=[CALL])
def call_standings(
    replies: pl.DataFrame,
    followed_edits: pl.DataFrame,
    shipments: pl.DataFrame,
    undone_work: pl.DataFrame,
    refusals: pl.DataFrame,
    mistakes: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
) -> Derived:
    """Each call that wrote to a repository or falls short, with its lines and its `shortfall`.

    A response is taught whole, so each of its edits must hold. One that is in no commit shares its session's fate.
    """
    lines = with_kept_lines(followed_edits, shipments).group_by(CALL).agg(pl.sum(*_LINES), lost=_mostly_lost.any())
    own = undone_work.drop_nulls(CALL).select(CALL, undone="reason", committed=True)
    shared = undone_work.filter(pl.col(CALL).is_null()).select("session_id", fate="reason")
    rows = attach(attach(attach(replies.select("session_id", CALL), lines, CALL), own, CALL), shared, "session_id")
    fate, unshipped = pl.col("fate"), pl.col("surviving_lines").fill_null(0) == 0
    refused = pl.col(CALL).is_in(refusals.filter(pl.col("overturned").is_null())[CALL].implode())
    shortfall = first_reason(
        first_reason(edit_refused=refused & pl.col("committed").is_null()),
        pl.col("undone"),
        pl.when(unshipped & (pl.col("committed").is_null() | (fate == "closed_unmerged"))).then(fate),
        resolved_ci_failure=pl.col(CALL).is_in(_failed_calls(shipments, ci_resolutions).implode()),
        mostly_not_shipped=pl.col("lost"),
        edit_refused=refused,
        edit_mistaken=pl.col(CALL).is_in(mistakes[CALL].implode()),
    )
    rows = rows.select("session_id", CALL, pl.col("added_lines", "surviving_lines").fill_null(0), shortfall=shortfall)
    return Derived(rows.filter((pl.col("added_lines") > 0) | pl.col("shortfall").is_not_null()).sort(CALL))


def _failed_sessions(rollout_commits: pl.DataFrame, commits: pl.DataFrame) -> list[str]:
    """Those whose verdict is a failure, or that left a branch red and earned their pass on another."""
    branch = field_of_each("verifier_results", "branch").list.min()
    ends = rollout_commits.filter(pl.struct("session_id", "repository", branch).is_last_distinct(), verdict="failed")
    pairs = ends.join(rollout_commits.filter("selected"), on=["session_id", "repository"])
    graphs, failed = Graphs(commits), rollout_commits.filter("selected", verdict="failed")["session_id"].to_list()
    for session, key, red, last in pairs.select("session_id", *COMMIT, "commit_sha_right").iter_rows():
        if not (red in graphs[key] and last in graphs[key] and graphs[key].is_ancestor(red, last)):
            failed.append(session)
    return failed


class SessionStanding(Shape, schema="derived-bundle/session-standing/v1", own=True):
    """What came of a session's work."""

    session_id: SessionId
    surviving_share: Share | None = about("The share of its lines that reached the default branch; null without any.")
    shortfall: Shortfall | None = about("Why it is no success; null if nothing speaks against it.")


@step(SessionStanding, scope="session", via={"commits": BY_DAY})
def session_standings(
    session_sides: pl.DataFrame,
    followed_edits: pl.DataFrame,
    shipments: pl.DataFrame,
    undone_work: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    commits: pl.DataFrame,
) -> Derived:
    """Each session, with the `surviving_share` of its lines that reached the default branch, and its `shortfall`."""
    lines = with_kept_lines(followed_edits, shipments).group_by("session_id").agg(pl.sum(*_LINES), pl.any("watched"))
    fates = undone_work.filter(pl.col(CALL).is_null()).drop(CALL)
    rows = attach(session_sides.select("session_id"), lines, "session_id")
    rows = rows.join(fates, on="session_id", how="full", coalesce=True)
    share, fate = share_of(pl.col("surviving_lines"), pl.col("added_lines")), pl.col("reason")
    shortfall = first_reason(
        pl.when((fate != "closed_unmerged") | (share.fill_null(0) < HALF)).then(fate),
        resolved_ci_failure=pl.col("session_id").is_in(_failed_sessions(rollout_commits, commits)),
        mostly_not_shipped=_mostly_lost,
    )
    return Derived(rows.select("session_id", surviving_share=share, shortfall=shortfall).sort("session_id"))


def with_shortfall(rows: pl.DataFrame, standings: pl.DataFrame, call: str = CALL) -> pl.DataFrame:
    """Add the `shortfall` of each row's call, or of its session if the standings are those of sessions."""
    key, name = (CALL, call) if CALL in standings else ("session_id", "session_id")
    return attach(rows, standings.select(pl.col(key).alias(name), "shortfall"), name)


def without_false_passes(rows: pl.DataFrame, unit: str, session_standings: pl.DataFrame, upstream: bool) -> Derived:
    """Leave out the rows whose `verdict` would reward a session that falls short. A failure stays, as what it is."""
    rewarded = (pl.col("verdict") == "passed") & (not upstream)
    kept, skips = sift(with_shortfall(rows, session_standings), unit, pl.when(rewarded).then("shortfall"))
    return Derived(kept.drop("shortfall"), skips)
