"""Attributions, joined with everything that is known about them."""

import polars as pl

from sediment_assets.derive.frames import COMMIT, EDGE, Derived, attach

_identity = pl.col("repository_identity").struct
EVIDENCE_ORDER = [
    pl.col("commit_sha").is_null(),  # abandoned work comes last, by session
    *(_identity[name].fill_null("") for name in ("provider", "host", "repository_id")),
    *(pl.col(name) for name in ("repo", "commit_sha", "file_path")),
    pl.when(pl.col("commit_sha").is_null()).then("session_id"),
    pl.col("inference_call_id"),
]


def attributed_completions(
    attributions: pl.DataFrame,
    abandoned_calls: pl.DataFrame,
    call_decisions: pl.DataFrame,
    ci_resolutions: pl.DataFrame,
    observed_edges: pl.DataFrame,
    session_splits: pl.DataFrame,
) -> Derived:
    """One row per attribution or abandoned call, with the call's decisions and the commit's CI outcomes."""
    rows = attach(pl.concat([attributions, abandoned_calls], how="diagonal"), call_decisions, "inference_call_id")
    rows = attach(rows, ci_resolutions.select(*COMMIT, "ci_outcomes"), COMMIT)
    rows = attach(attach(rows, observed_edges, EDGE), session_splits, "session_id")
    return Derived(rows.sort(EVIDENCE_ORDER))
