"""Each session in one row, with what became of its work; and the sessions that meet a search."""

from typing import NamedTuple

import polars as pl

from sediment_assets.browse import commits
from sediment_assets.browse.search import first_requests, index
from sediment_assets.browse.sets import listed
from sediment_assets.browse.view import View, once
from sediment_assets.errors import InputError
from sediment_assets.explain.overview.sessions import standings
from sediment_assets.frames import CALL, attach

WORTH = {"lasted": 1.0, "too_early": 1.0, "reverted": -1.0, "partly_reverted": -1.0}
WORTH |= dict.fromkeys(["rewritten", "file_deleted", "not_shipped"], -0.5)
"""Of a line, by the outcome of its edit. The other outcomes decide nothing."""
NO_EDITS = "no_edits"
ORDERS = {"newest": "started_at", "worst": "badness", "best": "goodness", "longest": "calls"}
"""The column by which each order descends. Worst and best are the report's."""


def _work(edit_outcomes: pl.DataFrame) -> pl.DataFrame:
    """The `fate` of a session is that of most of its lines, unless any were reverted."""
    lines, outcome = pl.col("lines"), pl.col("outcome")
    worth = outcome.replace_strict(WORTH, default=None, return_dtype=pl.Float64)
    shares = edit_outcomes.group_by("session_id", "outcome").agg(lines=pl.sum("added_lines"), edits=pl.len())
    shares = shares.sort("lines", "outcome", descending=True)
    return shares.group_by("session_id").agg(
        outcomes=pl.struct("outcome", "lines", "edits"),
        fate=pl.coalesce(outcome.filter(worth == -1).first(), outcome.first()),
        worth=((worth * lines).sum() / lines.filter(worth.is_not_null()).sum()).fill_nan(None),
    )


@once
def fates(view: View) -> pl.DataFrame:
    """A session's `standing`, from -1 to 1, is the mean worth of its lines, or its reward if that is lower."""
    rewards = view.scan("session_rewards").select("session_id", "reward", "outcome", "repo", "pr_number").collect()
    work = _work(view.scan("edit_outcomes").select("session_id", "outcome", "added_lines").collect())
    rows = rewards.join(work, on="session_id", how="full", coalesce=True)
    imported = view.scan("session_repositories").select("session_id", "repo").collect()
    named = pl.concat(
        [imported, commits.links(view).select("session_id", "repo"), rewards.select("session_id", "repo")]
    )
    repos = named.drop_nulls().group_by("session_id").agg(repos=pl.col("repo").unique().sort())
    return rows.join(repos, on="session_id", how="full", coalesce=True).with_columns(
        standing=pl.min_horizontal("reward", "worth")
    )


@once
def sessions(view: View) -> pl.DataFrame:
    """Those that have a visible call."""
    rows = view.calls.group_by("session_id").agg(
        started_at=pl.min("observed_at"),
        calls=pl.len(),
        models=pl.col("model").drop_nulls().unique(maintain_order=True),
    )
    checks = view.scan("check_runs").filter(pl.col("verdict") != "unknown").sort("observed_at", CALL, "place")
    lasts = checks.unique(["session_id", "kind"], keep="last")  # of these, "failed" sorts first
    ranks = {"badness": pl.int_range(pl.len(), 0, -1), "goodness": pl.when(pl.col("fault").is_null()).then("net")}
    for known in (
        standings(view).select("session_id", "lines", "stood", "fault", **ranks),
        fates(view),
        first_requests(view),
        view.scan("session_splits").select("session_id", "split").collect(),
        lasts.group_by("session_id").agg(last_check=pl.min("verdict")).collect(),
    ):
        rows = attach(rows, known, "session_id")
    return rows.with_columns(pl.col("fate").fill_null(NO_EDITS))


class Search(NamedTuple):
    q: str = ""
    repo: str = ""
    model: str = ""
    fate: str = ""
    split: str = ""
    set: str = ""
    order: str = ""
    """One of `ORDERS`. By default the best match comes first, or else the newest."""


def _named(view: View, text: str) -> pl.DataFrame:
    """The sessions whose id starts so, or that of one of their calls or commits."""
    if len(text) < 6:
        return sessions(view).filter(session_id=text).select("session_id")
    calls = view.calls.filter(pl.col("session_id").str.starts_with(text) | (pl.col(CALL) == text))
    made = commits.links(view).filter(pl.col("commit_sha").str.starts_with(text.lower()))
    return pl.concat(rows.select("session_id") for rows in (calls, made)).unique()


def found(view: View, search: Search) -> tuple[pl.DataFrame, bool]:
    """The sessions in order, and whether they have only some of the words, since none has all."""
    if search.order not in ("", *ORDERS) or search.set not in ("", *view.sets):
        raise InputError(f"the order is one of {', '.join(ORDERS)}, and the set one of {', '.join(view.sets)}")
    rows, loose = sessions(view), False
    rows = rows.filter(
        *(
            pl.col(name).list.contains(value)
            for name, value in (("repos", search.repo), ("models", search.model))
            if value
        ),
        *(pl.col(name) == value for name, value in (("fate", search.fate), ("split", search.split)) if value),
        True,
    )
    if search.set:
        rows = rows.join(listed(view, search.set), on="session_id", how="semi")
    if query := search.q.strip():
        named = _named(view, query).with_columns(relevance=2.0)
        worded = index(view).matches(query, every_word=True)
        hits = pl.concat([named, worded], how="diagonal").unique("session_id", keep="first")
        if loose := rows.join(hits, on="session_id", how="semi").is_empty():
            hits = index(view).matches(query, every_word=False)
        rows = rows.join(hits, on="session_id")
    key = ORDERS.get(search.order, "relevance" if query else "started_at")
    return rows.sort(key, "session_id", descending=[True, False], nulls_last=True), loose and not rows.is_empty()
