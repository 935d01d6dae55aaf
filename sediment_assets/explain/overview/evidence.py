"""How much is known behind the labels, and how much is assumed or unknown."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.explain.balance import REVIEWS_ASSUMED
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.overview.parts import Part, parts_of
from sediment_assets.frames import first_reason

_COMMIT = ["repo", "commit_sha"]
_VERDICTS = {
    "passed": Part("passed", "good"),
    "failed": Part("failed", "bad"),
    "unknown": Part("no verdict", "idle", "unknown"),
}
_PULLS = {
    "merged_clean": Part("merged, no changes asked", "good"),
    "assumed": Part("merged with reviews unknown, taken as clean", "good", "assumed"),
    "merged_with_changes": Part("merged after changes", "mixed"),
    "closed_unmerged": Part("closed", "idle"),
    "partly_reverted": Part("reverted in part", "bad"),
    "reverted": Part("reverted", "bad"),
    "open": Part("still open", "idle", "unknown"),
}
_DECISIONS = {
    "accepted": Part("accepted by a person", "good"),
    "applied": Part("applied with no approval on record", "good", "assumed"),
    "refused": Part("refused by a person", "bad"),
    "failed": Part("not applied, and not by a person's choice", "idle"),
}
_PROMPTS = {
    "true": Part("exactly as sent", "good"),
    "false": Part("rebuilt from a transcript", "good", "assumed"),
    "unknown": Part("the source does not say", "idle", "unknown"),
}


class Evidence(NamedTuple):
    title: str
    unit: str
    parts: list[Part]
    remedy: str = ""
    """For what is not measured."""


def _counted(rows: pl.LazyFrame, kind: pl.Expr, kinds: dict[str, Part]) -> list[Part]:
    return parts_of(rows.select(kind.cast(pl.String)).collect().to_series(), kinds)


def evidence(build: Finished) -> Iterator[Evidence]:
    pulls = build.scan("pr_outcomes").filter(pl.col("session_ids").list.len() > 0)
    doubts = first_reason(partly_reverted=pl.col("undone_share").is_between(0, 1, "none"), assumed=REVIEWS_ASSUMED)
    yield Evidence(
        "Pull requests",
        "linked to a session",
        _counted(pulls, doubts.fill_null(pl.col("outcome")), _PULLS),
        "A clone shows no reviews, and no pull request that was closed. `sediment poll OWNER/NAME` reads both.",
    )
    commits = build.scan("attributions").select(_COMMIT).unique()
    yield Evidence(
        "CI",
        "commits with a file that an agent wrote",
        _counted(commits.join(build.scan("ci_resolutions"), on=_COMMIT, how="left"), pl.col("verdict"), _VERDICTS),
        "`sediment poll OWNER/NAME` reads GitHub's results, and `sediment verify REPO` runs the tests here.",
    )
    accepted, explicit = pl.col("accepted"), pl.col("explicit")
    decision = first_reason(accepted=accepted & explicit, applied=accepted, refused=explicit, failed=~explicit)
    yield Evidence(
        "Approvals",
        "decisions, also on edits that cannot be followed",
        _counted(build.scan("developer_decisions"), decision, _DECISIONS),
        "Older transcripts record no approval, and an agent may be set to edit without asking.",
    )
    yield Evidence(
        "The agents' own checks",
        "runs of tests, linters and builds",
        _counted(build.scan("check_runs"), pl.col("verdict"), _VERDICTS),
    )
    yield Evidence(
        "Prompts",
        "rows of sft_shipped",
        _counted(build.scan("sft_shipped"), pl.col("metadata").struct["prompt_exact"], _PROMPTS),
        "Recent clients record what they send. An older transcript lacks a part, such as the system prompt.",
    )
