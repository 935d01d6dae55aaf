"""Everything that Dagster loads."""

import dagster as dg

from sediment_assets.defs import automation, cluster, frames, graph, jobs, partitions, services
from sediment_assets.defs.resources import LakehouseResource
from sediment_assets.defs.tables import tables
from sediment_resources.settings import Settings


def definitions(settings: Settings) -> dg.Definitions:
    built = tables
    if settings.celery_broker:
        from sediment_assets.defs.shards import sharded_tables as built
    nightly = [services.github, services.memory_summaries, built, services.bundle, services.memory_tags]
    return dg.Definitions(
        assets=[*graph.facts, partitions.listing, *nightly],
        jobs=[
            dg.define_asset_job("build", [built], description="Builds and publishes every table of one generation."),
            dg.define_asset_job(
                "nightly", nightly, description="Polls, builds a generation, and publishes its bundle and rewards."
            ),
            *(jobs.ingest, jobs.quarantine, jobs.release),
        ],
        sensors=automation.sensors(settings),
        schedules=[automation.schedule(settings)],
        resources={
            "lakehouse": LakehouseResource(),
            "io_manager": frames.value_keeper,
            graph.TABLE_READER: frames.table_reader,
        },
        executor=cluster.executor(settings),
    )


def build_job() -> dg.JobDefinition:
    """Workers make the job anew by calling this."""
    return definitions(Settings()).resolve_job_def("build")
