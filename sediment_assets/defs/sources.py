"""The assets that bring in facts. One that is not set up does nothing."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg

from sediment_assets.defs.context import Lakehouse, StepFailure, discreet
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.ingest.news import News, gather
from sediment_assets.ingest.silence import silent
from sediment_assets.memory.tags import ingest_summaries
from sediment_assets.sync.inbox import take_arrivals
from sediment_resources.memory import Memory

WAS_READ, NOT_SILENT, CAUSES = "was_read", "not_silent", "causes"
_CHECKS = {
    WAS_READ: "Each source answered, and was read to its end.",
    NOT_SILENT: "Each source has given something new within SEDIMENT_SILENT_DAYS.",
}


def _verdict(check: str, causes: Mapping[str, str]) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR
    return dg.AssetCheckResult(check_name=check, passed=not causes, severity=severity, metadata={CAUSES: dict(causes)})


def _source(kind: str) -> Callable[[Callable[[Store], News]], dg.AssetsDefinition]:
    """A source that is down fails a check and not its step, so that the night's build goes on without its news."""

    def declare(read: Callable[[Store], News]) -> dg.AssetsDefinition:
        name = read.__name__
        checks = [dg.AssetCheckSpec(check, asset=name, description=words) for check, words in _CHECKS.items()]

        @dg.asset(name=name, description=read.__doc__, group_name="sources", kinds={kind}, check_specs=checks)
        @discreet
        def source(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
            news, quiet = News(), {}
            try:
                news = read(lakehouse)
                quiet = silent(lakehouse, name)
            except Exception as error:
                news.failures[name] = error
            failures = {subject: str(StepFailure(error).description) for subject, error in news.failures.items()}
            for subject, cause in (failures | news.refused | quiet).items():
                context.log.warning(f"{subject}: {cause}")
            counts = {key: dict(counts) for key, counts in vars(news.summary).items()}
            yield dg.MaterializeResult(metadata=counts | {"found": news.found, "not_fetched": news.refused})
            yield from (_verdict(WAS_READ, failures), _verdict(NOT_SILENT, quiet))

        return source

    return declare


@_source("git")
def repositories(store: Store) -> News:
    """Brings in the new commits, checkpoints and transcripts of each imported repository."""
    return gather(store, take=True)


@_source("json")
def landing_files(store: Store) -> News:
    """Stores the deliveries of `sediment sync`, and the facts in the new and changed files of SEDIMENT_LANDING."""
    summary, broken = take_arrivals(store)
    return News(summary, failures=dict.fromkeys(broken, InputError("it cannot be read to its end")))


@_source("github")
def github(store: Store) -> News:
    """Stores what is new in SEDIMENT_GITHUB_REPOSITORIES."""
    from sediment_assets.ingest.github import poll  # a build from the command line has no use for the client

    summary, failures = poll(store, store.settings.github_repositories)
    named = (failure.partition(": ") for failure in failures)
    return News(summary, failures={f"{name}, GitHub": InputError(cause) for name, _, cause in named})


@_source("chromadb")
def memory_summaries(store: Store) -> News:
    """Stores the session summaries of SEDIMENT_CHROMA."""
    return News(ingest_summaries(store, Memory(store.settings))) if store.settings.chroma else News()


SOURCES = [repositories, landing_files, github, memory_summaries]


def faults(instance: dg.DagsterInstance, check: str, sources: list[dg.AssetsDefinition] = SOURCES) -> dict[str, str]:
    """What a check found when it last ran to its end, by source."""
    found: dict[str, str] = {}
    for source in sources:
        history = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(source.key, check), 10)
        ended = (record.evaluation for record in history if record.status.value != "PLANNED")
        if (last := next(filter(None, ended), None)) and CAUSES in last.metadata:
            found |= last.metadata[CAUSES].value  # type: ignore[arg-type]
    return found
