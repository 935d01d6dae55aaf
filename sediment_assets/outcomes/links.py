"""Which sessions worked on each pull request."""

import polars as pl

from sediment_assets.derive.frames import COMMIT, EDGE, Derived
from sediment_assets.derive.pulls import PULL


def session_links(landings: pl.DataFrame, noted_sessions: pl.DataFrame, observed_edges: pl.DataFrame) -> Derived:
    """Each session and pull request, with their strongest `link`."""
    held = landings.select(*PULL, commit_sha="commit_shas").explode("commit_sha")
    edges = pl.concat([noted_sessions.select(EDGE), observed_edges.select(EDGE)]).unique().join(held, on=COMMIT)
    rows = edges.group_by(*PULL, "session_id").agg(commit_shas=pl.col("commit_sha").sort())
    empty = {"tickets": pl.lit([], pl.List(pl.Int64)), "summary_ids": pl.lit([], pl.List(pl.String))}
    return Derived(rows.with_columns(link=pl.lit("commit"), **empty).sort(*PULL, "session_id"))
