"""Find the call whose tokens are most like those of a changed file: sparse products, in blocks of time."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import polars as pl

from sediment_assets.engine.services import Memo
from sediment_assets.frames import attach
from sediment_assets.shapes.text import fingerprint

BLOCK = 256
MATCHES = pl.Schema({"file": pl.Int64(), "call": pl.Int64(), "similarity_score": pl.Float64()})
_QUESTION = pl.Schema({"asked": pl.Int64(), "among": pl.Int64()})
WINNERS = pl.Schema(
    _QUESTION
    | {"similarity_score": pl.Float64()}
    | dict.fromkeys(["attribution_source", "inference_call_id", "session_id"], pl.String())
)
_MINUTE_US = 60_000_000
ALL_MINUTES = 2**33  # longer than the calendar, and short enough for 64-bit microseconds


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

    def best(self, files: np.ndarray, search: Search) -> pl.DataFrame:
        """The winning `call` for each of those files that has one."""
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
        if search.noted:
            found = found.with_columns(noted=self.sessions[found["call"]]).join(noted, on=["file", "noted"], how="semi")
        return found.sort(-pl.col("similarity_score"), "call").unique("file", keep="first").select(MATCHES.names())


def _winners(files: pl.DataFrame, calls: pl.DataFrame, searches: Mapping[str, Search]) -> pl.DataFrame:
    found = MATCHES.to_frame().with_columns(attribution_source=pl.lit(None, pl.String))
    if calls.height:
        matcher = Matcher(files, calls)
        for source, search in searches.items():
            won = matcher.best(np.setdiff1d(np.arange(files.height), found["file"].to_numpy()), search)
            found = pl.concat([found, won.with_columns(attribution_source=pl.lit(source))])
    found = found.hstack(calls.select("inference_call_id", "session_id")[found["call"]])
    return attach(files.select(*_QUESTION, file=pl.int_range(pl.len())), found, "file")


def best_calls(files: pl.DataFrame, calls: pl.DataFrame, searches: Mapping[str, Search], memo: Memo) -> pl.DataFrame:
    """For each file in turn, the winner of the first search that has one, or nulls.

    The answer holds for as long as the file and the calls near it stay as they are, so their hashes are its key.
    """
    calls = calls.select("inference_call_id", "session_id", "observed_at", "completion")
    first, end = max(searches.values(), key=lambda search: search.lookback_minutes).window(*_times(files, calls))
    sums = np.concatenate([np.zeros(1, np.uint64), calls.hash_rows().to_numpy().cumsum()]).view(np.int64)
    rules = pl.lit(fingerprint({source: astuple(search) for source, search in searches.items()}))
    asked = pl.struct("added_text", "pushed_at", "noted", rules).hash().reinterpret(signed=True)
    files = files.with_columns(asked=asked, among=sums[end] - sums[first], first=first, end=end)

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        wanted = files.join(new, on=_QUESTION.names(), how="semi", maintain_order="left")
        return _winners(wanted, calls[wanted["first"][0] : wanted["end"][-1]], searches)

    questions = files.select(_QUESTION.names())
    return attach(questions, memo("best_calls", questions, WINNERS, compute), questions.columns).drop(questions.columns)
