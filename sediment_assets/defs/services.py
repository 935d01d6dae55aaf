"""What follows a build in the job `publish`."""

import dagster as dg

from sediment_assets.defs.context import Lakehouse, build_of, discreet, generations
from sediment_assets.engine.publishing.builds import current_build, latest_build
from sediment_assets.errors import InputError
from sediment_assets.export.loading import load
from sediment_assets.memory.tags import sync_rewards
from sediment_resources.memory import Memory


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
