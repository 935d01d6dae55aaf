"""The calls whose shipped edits were reverted."""

import polars as pl

from sediment_assets.derive.edits import EDIT
from sediment_assets.derive.frames import COMMIT, Derived, first_reason


def undone_calls(edit_survivals: pl.DataFrame, reverts: pl.DataFrame) -> Derived:
    """Each call with an edit whose last landing is undone, in whole or in part, and that as its `reason`."""
    call = ["session_id", "inference_call_id"]
    standing = reverts.filter("in_force")
    undone = standing.select("repository", "total_share", commit_sha="held").explode("commit_sha")
    # Later merges repeat the lines of an edit without landing it again.
    last = edit_survivals.filter("on_default_branch").sort(~pl.col("is_merge"), "place").unique(EDIT, keep="last")
    calls = last.join(undone, on=COMMIT).group_by(call).agg(pl.max("total_share"))
    reason = first_reason(reverted=pl.col("total_share") == 1, partly_reverted=pl.lit(True))
    return Derived(calls.select(*call, reason).sort(call))
