"""Everything that Dagster loads."""

import dagster as dg

from sediment_assets.defs import assets, automation, cluster, jobs, services
from sediment_assets.defs.context import discreet
from sediment_assets.defs.tables import table_assets
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings


@dg.resource(description="Set by the SEDIMENT_* variables.")
@discreet
def lakehouse() -> Store:
    return Store()


def definitions(settings: Settings) -> dg.Definitions:
    built = [assets.snapshot, *table_assets(settings.shards if settings.celery_broker else None), assets.builds]
    nightly = [services.github, services.memory_summaries, *built, assets.bundle, services.memory_tags]
    return dg.Definitions(
        assets=[*assets.facts, *nightly],
        jobs=[
            dg.define_asset_job("build", built, description="Builds and publishes every table of one generation."),
            dg.define_asset_job(
                "nightly", nightly, description="Polls, builds a generation, and publishes its bundle and rewards."
            ),
            *(jobs.ingest, jobs.quarantine, jobs.release),
        ],
        sensors=automation.sensors(settings),
        schedules=[automation.schedule(settings)],
        resources={"lakehouse": lakehouse, "io_manager": cluster.descriptors},
        executor=cluster.executor(settings),
    )


def build_job() -> dg.JobDefinition:
    """Workers make the job anew by calling this."""
    return definitions(Settings()).resolve_job_def("build")
