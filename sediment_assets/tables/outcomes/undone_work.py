"""The work that was taken back: reverted, deleted, closed or abandoned."""

from collections import defaultdict
from typing import Literal

import polars as pl

from sediment_assets.engine.services import History, Memo
from sediment_assets.engine.table import step
from sediment_assets.frames import CALL, COMMIT, FILE, Derived, attach, first_reason
from sediment_assets.shapes.scalars import Id, Sha
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.attribution.edited_files import FileId
from sediment_assets.tables.attribution.links import BY_COMMIT
from sediment_assets.tables.git.commit_log import Log
from sediment_assets.tables.git.graph import Graphs
from sediment_assets.tables.outcomes.revert_suspects import SILENT_SECONDS
from sediment_assets.tables.outcomes.reverts import reverts as find_reverts
from sediment_assets.tables.outcomes.standings import Shortfall
from sediment_assets.tables.sessions.judged_edits import EDIT

_PIECE = [*EDIT, "file_path"]
_WORST = pl.col("reason").max()  # reverted, then partly_reverted, then file_deleted


def _on_side_branches(commit_log: pl.DataFrame, branch_commits: pl.DataFrame) -> pl.DataFrame:
    """The log with only the commits that have not landed on `branches`: the tips that reach them."""
    open_work = commit_log.join(branch_commits, on=COMMIT, how="semi").filter(pl.col("branches").list.len() == 0)
    tips = defaultdict(list)
    for (repository,), rows in open_work.group_by("repository"):
        log = Log(commit_log, repository)
        for tip in sorted({*rows["commit_sha"]} - {*rows["parents"].explode()}):
            for sha in log.unlanded(tip):
                tips[repository, sha].append(tip)
    branches = [tips[commit] for commit in commit_log.select(COMMIT).iter_rows()]
    marked = commit_log.with_columns(branches=pl.Series(branches, dtype=pl.List(pl.String)))
    return marked.join(open_work, on="repository", how="semi", maintain_order="left")


class UndoneCommit(Shape, schema="derived-bundle/undone-commit/v1", own=True):
    """A commit that was reverted."""

    repository: Id = about("Its repository's key.")
    commit_sha: Sha = about("The commit.")
    reason: Literal["reverted", "partly_reverted"] = about("Whether all was undone of the change that held it.")


@step(UndoneCommit, scope="repository")
def undone_commits(
    reverts: pl.DataFrame,
    landings: pl.DataFrame,
    commit_log: pl.DataFrame,
    branch_commits: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    history: History,
    memo: Memo,
) -> Derived:
    """Each commit that reverts in force undo, where it landed or on its own branch, in whole or in part."""
    log = _on_side_branches(commit_log, branch_commits)
    early = find_reverts(landings.clear(), log, repositories, repository_evidence, repository_renames, history, memo)
    held = pl.concat([reverts, early.rows]).filter("in_force").select("repository", "total_share", commit_sha="held")
    reason = first_reason(reverted=pl.max("total_share") == 1, partly_reverted=pl.lit(True))
    return Derived(held.explode("commit_sha").group_by(COMMIT).agg(reason).sort(COMMIT))


@step(FileId, scope="repository")
def deleted_work(
    deleted_files: pl.DataFrame, file_claims: pl.DataFrame, attributions: pl.DataFrame, branch_commits: pl.DataFrame
) -> pl.DataFrame:
    """The files of commits that calls wrote and that are soon deleted.

    On a side branch, that is nothing against work that has shipped.
    """
    pieces = pl.concat([file_claims.select(FILE), attributions.select(FILE)]).unique().join(branch_commits, on=COMMIT)
    deletions = deleted_files.join(branch_commits, on=COMMIT)
    pairs = pieces.join(deletions, on=["repository", "file_path", "on_default_branch"])
    pairs = pairs.filter(pl.col("committed_at_right") - pl.col("committed_at") <= SILENT_SECONDS)
    graphs, asked = Graphs(branch_commits), pairs.select(*COMMIT, "commit_sha_right").iter_rows()
    follows = pl.Series([graphs[repository].is_ancestor(*shas) for repository, *shas in asked], dtype=pl.Boolean)
    return pairs.filter(follows).select(FILE).unique().sort(FILE)


class LastCarrier(Shape):
    session_id: str
    inference_call_id: str
    call_id: str | None
    file_number: int | None
    file_path: str
    reason: Literal["reverted", "partly_reverted", "file_deleted"] | None


@step(
    LastCarrier,
    scope="session",
    via=dict.fromkeys(["branch_commits", "undone_commits", "deleted_work"], BY_COMMIT),
    order=_PIECE,
)
def last_carriers(
    edit_survivals: pl.DataFrame,
    attributions: pl.DataFrame,
    branch_commits: pl.DataFrame,
    undone_commits: pl.DataFrame,
    deleted_work: pl.DataFrame,
) -> Derived:
    """Each edit, or file that a call won by tokens, with the `reason` if its last commit was taken back."""
    ids, alike = [CALL, "session_id", *COMMIT, "file_path"], attributions.filter(matched_by="tokens")
    pieces = pl.concat([edit_survivals.select(*ids, *EDIT[1:]), alike.select(ids)], how="diagonal")
    commits = branch_commits.select(*COMMIT, "committed_at", "on_default_branch", "is_merge", "place")
    # Later merges repeat the lines of an edit without landing it again.
    ranked = pieces.join(commits, on=COMMIT).sort("on_default_branch", ~pl.col("is_merge"), "place", "repository")
    last = ranked.unique(_PIECE, keep="last", maintain_order=True)
    rows = attach(last, deleted_work.with_columns(deleted=True), FILE)
    reason = first_reason(pl.col("reason"), file_deleted=pl.col("deleted"))
    return Derived(attach(rows, undone_commits, COMMIT).select(*_PIECE, "session_id", reason).sort(_PIECE))


class UndoneWork(Shape):
    session_id: str
    inference_call_id: str | None
    reason: Shortfall | None


@step(UndoneWork, scope="session", via={"undone_commits": BY_COMMIT})
def undone_work(
    last_carriers: pl.DataFrame,
    session_commits: pl.DataFrame,
    undone_commits: pl.DataFrame,
    session_pulls: pl.DataFrame,
    abandoned_sessions: pl.DataFrame,
) -> Derived:
    """Each call that is in a commit, with the `reason` if it was taken back; and, without a call, each such session."""
    outcome, reason = pl.col("outcome"), pl.col("reason")
    pulls = session_pulls.select("session_id", "outcome")
    gravest_first = [
        pulls.filter(outcome == "reverted").select("session_id", reason=outcome),
        pl.concat(
            rows.select("session_id", reason).filter(reason != "file_deleted")
            for rows in (last_carriers, session_commits.join(undone_commits, on=COMMIT))
        ).sort(reason, descending=True),
        last_carriers.filter(reason.eq_missing("file_deleted").all().over("session_id")).select("session_id", reason),
        pulls.filter((outcome == "closed_unmerged").all().over("session_id")).select("session_id", reason=outcome),
        abandoned_sessions.select("session_id", reason=pl.lit("abandoned")),
    ]
    calls = last_carriers.group_by("session_id", CALL).agg(_WORST)
    sessions = pl.concat(gravest_first).unique("session_id", keep="first")
    return Derived(pl.concat([calls, sessions], how="diagonal").sort("session_id", CALL))
