"""What a training set cannot do without. Each takes the set's published rows, and then facts and published tables.

It names what is lacking, and the one command that brings it, if there is one.
"""

from collections.abc import Iterator

import polars as pl


def _none(rows: pl.LazyFrame) -> bool:
    return not rows.select(pl.len()).collect().item()


def ci_results(_: pl.LazyFrame, ci_outcomes: pl.LazyFrame) -> Iterator[str]:
    if _none(ci_outcomes):
        yield "CI results, or runs of the repository's tests, which `sediment verify REPO` makes"


def verified_commits(_: pl.LazyFrame, verifications: pl.LazyFrame) -> Iterator[str]:
    if _none(verifications):
        yield "runs of the repository's tests, which `sediment verify REPO` makes"


def pull_requests(_: pl.LazyFrame, pr_outcomes: pl.LazyFrame) -> Iterator[str]:
    if _none(pr_outcomes):
        yield "pull requests, which `sediment poll OWNER/NAME` reads from GitHub"


def a_repeated_request(rows: pl.LazyFrame) -> Iterator[str]:
    if _none(rows):
        yield "a better and a worse answer of one model to the very same request, which a session seldom sends twice"


def a_retry(rows: pl.LazyFrame, skips: pl.LazyFrame) -> Iterator[str]:
    if _none(rows) and _none(skips.filter(stage="dpo_retry")):
        yield "an edit that was refused or did not apply, and was then made again"


def a_repair(_: pl.LazyFrame, repairs: pl.LazyFrame) -> Iterator[str]:
    if _none(repairs):
        yield "a check that failed in a session, and passed after the agent's edit"


def a_recovery(_: pl.LazyFrame, recovery_samples: pl.LazyFrame) -> Iterator[str]:
    if _none(recovery_samples):
        yield "a workflow that failed, and passed after a small fix"
