"""Sessions that share history, because one is a fork, a resumed copy or a subagent of another."""

from collections.abc import Iterable

import polars as pl

REPEATED = "^(.+)~[0-9a-f]{16}$"
"""The id of a call whose provider gave another response the same one."""


def first_kin(sessions: pl.Series, ties: Iterable[tuple[str, ...]]) -> pl.Series:
    """For each session, the first of them that a chain of ties joins it to."""
    groups: dict[str, list[str]] = {}
    for tie in ties:
        smaller, larger = sorted((groups.setdefault(name, [name]) for name in tie), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    firsts: dict[str, str] = {}
    return pl.Series([firsts.setdefault(groups.get(name, [name])[0], name) for name in sessions], dtype=pl.String)


def families_of(inference_calls: pl.DataFrame, session_origins: pl.DataFrame) -> pl.DataFrame:
    """The `family_id` of each session that has a call: its earliest relative, so that a later fork changes none.

    Of the calls, only each session's first and the `REPEATED` ones count.
    """
    starts = inference_calls.group_by("session_id").agg(pl.min("observed_at")).sort("observed_at", "session_id")
    # A response id that a provider repeats shows a shared history only together with the response's time.
    repeated = inference_calls["inference_call_id"].str.extract(REPEATED).drop_nulls()
    origin, timed = pl.col("origin_id"), pl.format("{} {}", "origin_id", "captured_at")
    ties = session_origins.select("session_id", pl.when(origin.is_in(repeated.implode())).then(timed).otherwise(origin))
    families = first_kin(starts["session_id"], ties.iter_rows())
    return starts.select("session_id", family_id=families).sort("session_id")
