"""What a training set cannot do without. Each takes the set's rows, and names what is lacking."""

from collections.abc import Iterator

import polars as pl


def ci_results(_: pl.DataFrame, ci_outcomes: pl.DataFrame) -> Iterator[str]:
    if ci_outcomes.is_empty():
        yield "CI results: `sediment verify REPO` runs the tests here, and `sediment poll OWNER/NAME` reads GitHub's"


def a_verdict(rows: pl.DataFrame) -> Iterator[str]:
    if rows.height and rows["verdict"].null_count() == rows.height:
        yield "a verdict of CI on some session's last commit, as no row has a reward"


def pull_requests(_: pl.DataFrame, pr_outcomes: pl.DataFrame) -> Iterator[str]:
    if pr_outcomes.is_empty():
        yield "pull requests, which `sediment poll OWNER/NAME` reads from GitHub"


def a_repeated_request(_: pl.DataFrame, conversations: pl.DataFrame) -> Iterator[str]:
    if not conversations["request_key"].drop_nulls().is_duplicated().any():
        yield "two judged answers of one model to the same request"


def both_labels(rows: pl.DataFrame) -> Iterator[str]:
    if rows["label"].n_unique() == 1:
        yield "a bad edit, such as one that a person refused" if rows["label"][0] else "an edit that was kept"


def verified_commits(_: pl.DataFrame, verifications: pl.DataFrame) -> Iterator[str]:
    if verifications.is_empty():
        yield "runs of the repository's tests, which `sediment verify REPO` makes"
