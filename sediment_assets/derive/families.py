"""Sessions that share history, because one is a fork, a resumed copy or a subagent of another."""

import polars as pl

from sediment_assets.derive.frames import Derived


def session_families(inference_calls: pl.DataFrame, session_origins: pl.DataFrame) -> Derived:
    """The `family_id` of each session that has a call: its earliest relative, so that a later fork changes none."""
    starts = inference_calls.group_by("session_id").agg(pl.min("observed_at")).sort("observed_at", "session_id")
    if session_origins.is_empty():
        return Derived(starts.select("session_id", family_id="session_id").sort("session_id"))
    from scipy.cluster.hierarchy import DisjointSet  # which is slow to import

    sessions, origins = starts["session_id"].to_list(), session_origins.select("session_id", "origin_id").rows()
    kin = DisjointSet([*sessions, *(name for pair in origins for name in pair)])
    for pair in origins:
        kin.merge(*pair)
    roots = pl.Series([kin[session] for session in sessions], dtype=pl.String)
    rows = starts.with_columns(root=roots).select("session_id", family_id=pl.first("session_id").over("root"))
    return Derived(rows.sort("session_id"))
