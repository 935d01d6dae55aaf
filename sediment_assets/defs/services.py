"""What the nightly job does around a build. GitHub and the memory store are left alone until they are set up."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.defs.context import Lakehouse, build_of, discreet, generations
from sediment_assets.engine.publishing.builds import current_build, latest_build
from sediment_assets.errors import InputError
from sediment_assets.export.loading import load
from sediment_assets.ingest.intake import Summary
from sediment_assets.memory.tags import ingest_summaries, sync_rewards
from sediment_resources.errors import ResourceError
from sediment_resources.memory import Memory


def _source(name: str, kind: str) -> Any:
    """A source that is down fails a check and not the run, so that the night's build goes on without its news."""
    check = dg.AssetCheckSpec("was_read", asset=name, description="The source answered, and was read to its end.")
    return dg.asset(group_name="sources", kinds={kind}, check_specs=[check])


def _read(context: dg.AssetExecutionContext, summary: Summary, failures: list[str]) -> Iterator[Any]:
    for failure in failures:
        context.log.warning(failure)
    yield dg.MaterializeResult(metadata={name: dict(counts) for name, counts in vars(summary).items()})
    yield dg.AssetCheckResult(passed=not failures, metadata={"failures": failures})


@_source("github", "github")  # type: ignore[untyped-decorator]
def github(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
    """Stores what is new in SEDIMENT_GITHUB_REPOSITORIES."""
    from sediment_assets.ingest.github import poll  # a build from the command line has no use for the client

    yield from _read(context, *discreet(poll)(lakehouse, lakehouse.settings.github_repositories))


@discreet
def _summaries(lakehouse: Lakehouse) -> tuple[Summary, list[str]]:
    try:
        return ingest_summaries(lakehouse, Memory(lakehouse.settings)) if lakehouse.settings.chroma else Summary(), []
    except ResourceError as error:
        return Summary(), [str(error)]


@_source("memory_summaries", "chromadb")  # type: ignore[untyped-decorator]
def memory_summaries(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> Iterator[Any]:
    """Stores the session summaries of SEDIMENT_CHROMA."""
    yield from _read(context, *_summaries(lakehouse))


@dg.asset(partitions_def=generations, group_name="published", deps=["builds"], kinds={"json"})
@discreet
def bundle(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> dg.MaterializeResult[None]:
    """The build as a bundle of JSON Lines files, in SEDIMENT_BUNDLES. Each policy keeps its newest bundles."""
    from sediment_assets.export.bundle.nightly import publish_bundle  # a build from the command line has no use for it

    build = build_of(context.run, lakehouse)
    if (record := latest_build(lakehouse, build_id=build.snapshot.build_id)) is None:
        raise InputError(f"{context.partition_key} is missing or out of date; materialise `builds` first")
    path = dg.MetadataValue.path(publish_bundle(build, record))
    return dg.MaterializeResult(metadata={"path": path, "build_id": record.build_id})


@dg.asset(partitions_def=generations, group_name="published", deps=["builds"], kinds={"chromadb"})
@discreet
def memory_tags(context: dg.AssetExecutionContext, lakehouse: Lakehouse) -> dg.MaterializeResult[None]:
    """Writes the active generation's rewards into the summaries of SEDIMENT_CHROMA."""
    if not lakehouse.settings.chroma:
        return dg.MaterializeResult(metadata={"skipped": "SEDIMENT_CHROMA is not set"})
    if (record := current_build(lakehouse)) is None or record.generation != context.partition_key:
        return dg.MaterializeResult(metadata={"skipped": "only a finished build of the active generation is written"})
    rewards = load("session_rewards", build=record.build_id, lakehouse=lakehouse.objects.root).frame()
    synced = sync_rewards(lakehouse, Memory(lakehouse.settings), rewards)
    return dg.MaterializeResult(metadata=synced._asdict() | {"changes": len(synced.changes)})
