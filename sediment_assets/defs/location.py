"""Everything that Dagster loads."""

import dagster as dg

from sediment_assets.defs import assets
from sediment_assets.pipeline.store import Store

defs = dg.Definitions(
    assets=[*assets.facts, assets.snapshot, *assets.tables, assets.builds],
    jobs=[assets.build_job],
    resources={"lakehouse": dg.ResourceDefinition(lambda _: Store(), description="Set by the SEDIMENT_* variables.")},
    executor=dg.in_process_executor,
)
