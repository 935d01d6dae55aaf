"""Keep Dagster's partitions to the generations that can be built, and say what each one is."""

import dagster as dg

from sediment_assets.defs.context import GENERATIONS
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.runs import active_generation, buildable_generations
from sediment_assets.policy.naming import policy_name

listing = dg.AssetSpec(
    "generations",
    group_name="published",
    description="The policy of each partition, and which one is active. The active one fills `current/`.",
)


def list_generations(instance: dg.DagsterInstance, store: Store) -> str:
    """Bring the partitions and their listing up to date. Gives the active one."""
    listed = instance.get_dynamic_partitions(GENERATIONS)  # first, so that one that is being added is not dropped
    active, policies = active_generation(store), buildable_generations(store)
    instance.add_dynamic_partitions(GENERATIONS, [key for key in policies if key not in listed])
    for key in {*listed} - policies.keys():
        instance.delete_dynamic_partition(GENERATIONS, key)
    names = {key: policy_name(policy) + " (active)" * (key == active) for key, policy in sorted(policies.items())}
    last = instance.fetch_materializations(listing.key, limit=1).records
    shown = last[0].asset_materialization if last else None
    if shown is None or {key: name.value for key, name in shown.metadata.items()} != names:
        instance.report_runless_asset_event(dg.AssetMaterialization(listing.key, metadata=names))
    return active
