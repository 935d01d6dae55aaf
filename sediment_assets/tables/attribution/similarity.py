"""Find each session's call whose tokens are most like those of a changed file: sparse products, in blocks of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sediment_assets.policy.policy import AttributionPolicy

BLOCK = 256
MATCHES = pl.Schema({"file": pl.Int64(), "call": pl.Int64(), "similarity_score": pl.Float64()})
_MINUTE_US = 60_000_000
ALL_MINUTES = 2**33  # longer than the calendar, and short enough for 64-bit microseconds


def period_of(moment: pl.Expr, policy: AttributionPolicy, minutes_later: int = 0) -> pl.Expr:
    """The number of a day, or of a longer stretch if the policy reaches further: a call is near two at most."""
    reach = min(policy.jaccard.lookback_window_minutes, ALL_MINUTES) + min(
        policy.post_push_grace_period_minutes, ALL_MINUTES
    )
    minutes = moment.dt.epoch("us") // _MINUTE_US + max(-ALL_MINUTES, min(minutes_later, ALL_MINUTES))
    return minutes // max(reach, 24 * 60)


def _tokens(texts: pl.Series) -> pl.Series:
    plain = texts.str.replace_all("\ud7ffd[0-9a-f]{3}", " ")  # an escaped surrogate is a separator
    words = plain.str.extract_all("[A-Za-z_][A-Za-z0-9_]*|[0-9]+")
    return words.list.eval(pl.element().str.to_lowercase().hash()).list.unique()


def token_matrices(*columns: pl.Series) -> list[Any]:
    """For each column of texts, a sparse matrix of texts by tokens. They share their token numbers."""
    from scipy.sparse import csr_array

    tokens = [pl.concat(_tokens(texts[at : at + 8192]) for at in range(0, len(texts), 8192)) for texts in columns]
    vocabulary = pl.concat(lists.explode().unique() for lists in tokens).unique().sort()
    matrices = []
    for lists in tokens:
        numbers = vocabulary.search_sorted(lists.explode()).to_numpy().astype(np.int32)
        starts = np.concatenate([[0], lists.list.len().cast(pl.Int64).cum_sum().to_numpy()])
        ones = np.ones(len(numbers), np.int32)
        matrices.append(csr_array((ones, numbers, starts), shape=(len(lists), len(vocabulary) + 1)))
    return matrices


@dataclass(frozen=True)
class Search:
    """Which calls may match a file: those near its push, and, if `noted`, of a session noted on its commit."""

    lookback_minutes: int
    grace_minutes: int
    floor: float
    noted: bool

    def window(self, pushed_at: np.ndarray, observed_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each push, the position of the first call that is near it, and the one after the last."""
        before, after = (min(m, ALL_MINUTES) * _MINUTE_US for m in (self.lookback_minutes, self.grace_minutes))
        return observed_at.searchsorted(pushed_at - before, "left"), observed_at.searchsorted(
            pushed_at + after, "right"
        )


def _times(files: pl.DataFrame, calls: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return files["pushed_at"].dt.epoch("us").to_numpy(), calls["observed_at"].dt.epoch("us").to_numpy()


class Matcher:
    """Holds files (`added_text`, `pushed_at`, `noted`) and calls (`completion`, `observed_at`, `session_id`).

    Each is sorted by time and named by its position. Among equal scores the first call wins.
    """

    def __init__(self, files: pl.DataFrame, calls: pl.DataFrame) -> None:
        self.files, self.sessions = files.select("noted"), calls["session_id"]
        self.pushed_at, self.observed_at = _times(files, calls)
        self.file_tokens, self.call_tokens = token_matrices(files["added_text"], calls["completion"])

    def best(self, search: Search) -> pl.DataFrame:
        """For each `file` and session, the best `call` that matches."""
        files = np.arange(self.files.height)
        blocks = (self._best_in_block(files[at : at + BLOCK], search) for at in range(0, len(files), BLOCK))
        return pl.concat([MATCHES.to_frame(), *blocks])

    def _best_in_block(self, files: np.ndarray, search: Search) -> pl.DataFrame:
        first, end = search.window(self.pushed_at[files], self.observed_at)
        calls = np.arange(first[0], end[-1])
        noted = self.files[files].with_columns(file=files).explode("noted")
        if search.noted:
            calls = calls[self.sessions[first[0] : end[-1]].is_in(noted["noted"].implode()).to_numpy()]
        left, right = self.file_tokens[files], self.call_tokens[calls]
        shared = (right @ left.T).tocoo()
        call, file = shared.coords
        scores = shared.data / (np.diff(left.indptr)[file] + np.diff(right.indptr)[call] - shared.data)
        fits = (scores >= search.floor) & (calls[call] >= first[file]) & (calls[call] < end[file])
        found = pl.DataFrame([files[file[fits]], calls[call[fits]], scores[fits]], MATCHES, orient="col")
        found = found.with_columns(noted=self.sessions[found["call"]])
        if search.noted:
            found = found.join(noted, on=["file", "noted"], how="semi")
        best = found.sort(-pl.col("similarity_score"), "call").unique(["file", "noted"], keep="first")
        return best.select(MATCHES.names())


def near_each_other(files: pl.DataFrame, calls: pl.DataFrame, search: Search) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The files that have a call near their push, and those calls. Both are sorted by time, as `calls` must be."""
    first, end = search.window(*_times(files := files.sort("pushed_at"), calls))
    edges = np.bincount(first, minlength=calls.height + 1) - np.bincount(end, minlength=calls.height + 1)
    return files.filter(first < end), calls.filter(edges.cumsum()[:-1] > 0)


def best_calls(files: pl.DataFrame, calls: pl.DataFrame, search: Search) -> pl.DataFrame:
    """Each file, once for each session that matches it, with that session's best call and its `similarity_score`."""
    found = Matcher(files, calls).best(search) if files.height and calls.height else MATCHES.to_frame()
    winners = calls.select("inference_call_id", "session_id", "observed_at")[found["call"]]
    return files[found["file"]].hstack(winners).with_columns(found["similarity_score"])
