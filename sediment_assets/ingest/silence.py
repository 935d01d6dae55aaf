"""Which sources have given nothing new for longer than SEDIMENT_SILENT_DAYS."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

import polars as pl

from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.mirrors.clones import imported
from sediment_assets.engine.mirrors.following import is_followed
from sediment_assets.facts.repositories import clone_key
from sediment_resources.objects import objects_at

Heard = Iterator[tuple[str, str, datetime | None]]
"""A source, what it gives, and when it last did, if ever."""


def _latest(*parts: pl.LazyFrame) -> datetime | None:
    times = pl.concat(rows.select(time=pl.col("^(captured|observed)_at$")) for rows in parts)
    return times.max().collect().item()  # type: ignore[no-any-return]


def _repositories(store: Store, facts: Facts) -> Heard:
    """Commits go on when transcripts stop arriving, so they count only for a repository without sessions."""
    for key, known in imported(store, facts).items():
        if store.holds_demo or not is_followed(store, key):
            continue
        is_ours = clone_key.is_in(known.names)
        began = facts.visible("clone_registrations").filter(is_ours)
        links = facts.stored("session_repositories").filter(is_ours)
        if _latest(links):
            calls = facts.stored("inference_calls").join(links, on="session_id", how="semi").select("observed_at")
            yield known.repo, "transcript", _latest(began, links, calls)
        elif store.mirrors.exists(key):
            seconds = store.mirrors.git(key).lines("log", "--all", "--max-count=1", "--format=%ct")
            times = [_latest(began), *(datetime.fromtimestamp(int(each), UTC) for each in seconds)]
            yield known.repo, "commit", max(filter(None, times))


def _github(store: Store, facts: Facts) -> Heard:
    for name in store.settings.github_repositories:
        tables = ("repository_registrations", "pull_request_states", "ci_outcomes")
        yield name, "pull request or CI run", _latest(*(facts.stored(table).filter(repo=name) for table in tables))


def _memory(store: Store, facts: Facts) -> Heard:
    if store.settings.chroma:
        yield "SEDIMENT_CHROMA", "summary", _latest(facts.stored("session_summaries"))


def _landing(store: Store, _: Facts) -> Heard:
    if store.settings.landing:
        times = (datetime.fromtimestamp(each.modified, UTC) for each in objects_at(store.settings.landing).entries(""))
        yield "SEDIMENT_LANDING", "file", max(times, default=None)


SOURCES: dict[str, Callable[[Store, Facts], Heard]] = {
    "repositories": _repositories,
    "landing_files": _landing,
    "github": _github,
    "memory_summaries": _memory,
}


def silent(store: Store, kind: str) -> dict[str, str]:
    """Since when each silent source of one of the kinds in `SOURCES` has been so."""
    if not (days := store.settings.silent_days):
        return {}
    limit = datetime.now(UTC) - timedelta(days)
    return {
        source: f"no new {what} since {time:%Y-%m-%d %H:%M} UTC"
        for source, what, time in SOURCES[kind](store, store.facts())
        if time and time < limit
    }
