"""Which snapshot a Dagster run builds. Its steps may run in many processes, so the lakehouse keeps the choice."""

from sediment_assets.contracts.builds import DIGEST_DIGITS, Generation, Snapshot
from sediment_assets.contracts.errors import InputError
from sediment_assets.contracts.policy import Policy
from sediment_assets.pipeline.policies import SHIPPED, shipped_policy, stored_policies
from sediment_assets.pipeline.snapshots import load_snapshot, save_snapshot, take_snapshot
from sediment_assets.pipeline.store import Store


def known_policies(store: Store) -> dict[str, Policy]:
    shipped = map(shipped_policy, SHIPPED)
    return {policy.digest[:DIGEST_DIGITS]: policy for policy in shipped} | stored_policies(store)


def buildable_generations(store: Store) -> list[str]:
    """Each known policy at the current revision. An older revision would bring quarantined facts back."""
    revision = store.facts().revision
    return [str(Generation.of(revision, policy)) for policy in known_policies(store).values()]


def assign(store: Store, run_id: str, snapshot: Snapshot) -> Snapshot:
    """Give a run its snapshot, unless it has one, and return the one that it has."""
    return load_snapshot(store, store.objects.claim_json(f"runs/{run_id}.json", save_snapshot(store, snapshot)))


def snapshot_of_run(store: Store, run_id: str, key: str) -> Snapshot:
    """The run's snapshot. The first step to ask refreshes the mirrors and takes it."""
    if build_id := store.objects.get_json(f"runs/{run_id}.json"):
        return load_snapshot(store, build_id)
    generation = Generation.parse(key)
    if (policy := known_policies(store).get(generation.digest_prefix)) is None:
        raise InputError(f"{key} names no stored policy; store one with `sediment build --policy FILE`")
    snapshot = take_snapshot(store, policy, refresh=True)
    if snapshot.generation != key:
        raise InputError(f"{key} is not of the current quarantine revision; build {snapshot.generation} instead")
    return assign(store, run_id, snapshot)
