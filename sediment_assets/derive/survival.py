"""How much of each edit got into each commit that carries it."""

import polars as pl

from sediment_assets.derive.carriers import CARRIER
from sediment_assets.derive.edits import EDIT, traceable
from sediment_assets.derive.frames import COMMIT, Derived, derived, skipped
from sediment_assets.derive.lines import share_of
from sediment_assets.derive.repositories import named

SURVIVING_SHARE = share_of(pl.col("surviving_lines"), pl.col("added_lines")).alias("surviving_share")


def edit_survivals(
    carried_lines: pl.DataFrame, judged_edits: pl.DataFrame, branch_commits: pl.DataFrame, repositories: pl.DataFrame
) -> Derived:
    """One row per applied edit and commit that carries it, with the share of its added lines that got there."""
    edits = traceable(judged_edits).drop("lines", "applied", "reason")
    commits = branch_commits.select(
        *COMMIT,
        "is_merge",
        "on_default_branch",
        "place",
        committed_at=pl.from_epoch("committed_at").dt.replace_time_zone("UTC"),
    )
    rows = carried_lines.group_by(CARRIER).agg(surviving_lines=pl.sum("carried")).join(edits, on=EDIT)
    rows = rows.join(commits, on=COMMIT).with_columns(SURVIVING_SHARE)
    lost = skipped(edits.join(rows, on=EDIT, how="anti"), "edit", "in_no_commit", file_path="path", detail="call_id")
    return derived(named(rows.drop("path"), repositories).sort("edited_at", *EDIT, "place"), lost)
