"""How much of each edit got into each commit that carries it."""

from typing import Annotated

import polars as pl

from sediment_assets.engine.table import table
from sediment_assets.frames import COMMIT, Derived, attach, derived, skipped
from sediment_assets.shapes.scalars import CallId, CommitSha, Count, Id, OrgId, Repo, SessionId, Share, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.attribution.carried_lines import CARRIER
from sediment_assets.tables.attribution.edit_retentions import FileNumber
from sediment_assets.tables.attribution.file_claims import CARRIERS
from sediment_assets.tables.attribution.milestones import PLACED
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.keys import unique
from sediment_assets.tables.sessions.judged_edits import EDIT, traceable
from sediment_assets.tables.sessions.lines import share_of

SURVIVING_SHARE = share_of(pl.col("surviving_lines"), pl.col("added_lines")).alias("surviving_share")
SKIPS = {"in_no_commit": "No commit in a mirror carries the edit."}
CommittedAt = Annotated[Time, about("The commit's time, as its committer recorded it.")]


class EditSurvival(Shape, schema="derived-artifacts/edit-survival/v1", own=True):
    """One applied edit, and one commit that carries it: its own, a rebased copy, a squash or a merge."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    call_id: Id = about("The tool call that made the edit.")
    file_number: FileNumber
    edited_at: Time = about("When the model wrote it.")
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha
    committed_at: CommittedAt
    file_path: str = about("The file, as the repository names it.")
    added_lines: Count = about("The lines that the edit added, without blank ones.")
    surviving_lines: Count = about("Those that the commit adds to the file too, less what the session later undid.")
    surviving_share: Share = about("surviving_lines over added_lines.")
    is_merge: bool = about("Whether the commit has several parents. It is compared with the first.")
    on_default_branch: bool = about("Whether the default branch contains the commit.")
    provenance: Annotated[Stamped, Stamp("1")]


_ORDER = ["edited_at", *EDIT, "place", "repository"]


@table(
    EditSurvival,
    scope="session",
    via={"branch_commits": CARRIERS},
    order=_ORDER,
    skips=SKIPS,
    checks=[unique(*CARRIER)],
)
def edit_survivals(
    carried_lines: pl.DataFrame,
    judged_edits: pl.DataFrame,
    edit_retentions: pl.DataFrame,
    branch_commits: pl.DataFrame,
    repositories: pl.DataFrame,
) -> Derived:
    """One row per applied edit and commit that carries it, with the share of its added lines that got there.

    If the session went on to rewrite the edit, no commit is credited with more than was left at its end.
    """
    edits = traceable(judged_edits).drop("lines", "applied", "reason")
    commits = branch_commits.select(
        *COMMIT,
        "is_merge",
        "on_default_branch",
        "place",
        committed_at=pl.from_epoch("committed_at").dt.replace_time_zone("UTC"),
    )
    rows = carried_lines.group_by(CARRIER).agg(surviving_lines=pl.sum("carried")).join(edits, on=EDIT)
    rewritten = edit_retentions.filter(pl.col("session_end_share") < pl.col("commit_share"))
    rows = attach(rows.join(commits, on=COMMIT), rewritten.select(*PLACED, "session_end_share"), PLACED)
    left = (pl.col("added_lines") * pl.col("session_end_share")).round(2).cast(pl.Int64)
    rows = rows.with_columns(pl.min_horizontal("surviving_lines", left)).with_columns(SURVIVING_SHARE)
    lost = skipped(edits.join(rows, on=EDIT, how="anti"), "edit", "in_no_commit", file_path="path", detail="call_id")
    return derived(named(rows.drop("path", "session_end_share"), repositories).sort(_ORDER), lost)
