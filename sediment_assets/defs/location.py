"""Everything that Dagster loads."""

import dagster as dg

from sediment_assets.defs import automation, cluster, frames, graph, jobs, partitions, services, verifying
from sediment_assets.defs.alerts import alerts_sensor
from sediment_assets.defs.context import NIGHTLY
from sediment_assets.defs.instance import BUILD, PUBLISH
from sediment_assets.defs.night import night_asset
from sediment_assets.defs.resources import LakehouseResource
from sediment_assets.defs.sources import SOURCES
from sediment_assets.defs.tables import tables
from sediment_resources.settings import Settings


def definitions(settings: Settings) -> dg.Definitions:
    built = tables
    if settings.celery_broker:
        from sediment_assets.defs.batches import batched_tables as built
    nightly, published = [*SOURCES, night_asset(settings)], [built, services.bundle, services.memory_tags]
    return dg.Definitions(
        assets=[*graph.facts, partitions.listing, *nightly, *published],
        jobs=[
            dg.define_asset_job(BUILD, [built], description="Builds and publishes every table of one generation."),
            dg.define_asset_job(PUBLISH, published, description="Builds, and publishes the bundle and the rewards."),
            dg.define_asset_job(
                NIGHTLY,
                nightly,
                description="Brings in what is new, and runs `publish` for the active generation.",
                executor_def=dg.in_process_executor,  # workers need not see the clones and their transcripts
            ),
            *(jobs.ingest, jobs.quarantine, jobs.release, verifying.verify),
        ],
        sensors=[*automation.sensors(), alerts_sensor(settings)],
        schedules=[automation.schedule(settings)],
        resources={
            "lakehouse": LakehouseResource(),
            "io_manager": frames.ValueKeeper(lakehouse=frames.run_lakehouse),
            graph.TABLE_READER: frames.TableReader(lakehouse=frames.run_lakehouse),
        },
        executor=cluster.executor(settings),
    )
