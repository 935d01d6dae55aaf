"""Which snapshot a Dagster run builds. Its steps may run in many processes, so the lakehouse keeps the choice."""

from sediment_assets.engine.generations import DIGEST_DIGITS, Generation, Snapshot
from sediment_assets.engine.lakehouse.policies import active_policy, stored_policies
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import current_revision
from sediment_assets.engine.snapshots import code_version, load_snapshot, save_snapshot, take_snapshot
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy

RUNS = "runs"


def known_policies(store: Store) -> dict[str, Policy]:
    """Those that a run can build. Sediment 0.6.1's, which redacts less, is among them only once it has been named."""
    policies = (Policy.shipped(), *stored_policies(store).values(), active_policy(store))
    return {policy.digest[:DIGEST_DIGITS]: policy for policy in policies if not policy.outdated}


def active_generation(store: Store) -> str:
    return str(Generation.of(current_revision(store), active_policy(store)))


def buildable_generations(store: Store) -> dict[str, Policy]:
    """Each known policy at the current revision. An older revision would bring quarantined facts back."""
    revision = current_revision(store)
    return {str(Generation.of(revision, policy)): policy for policy in known_policies(store).values()}


def _new_snapshot(store: Store, key: str | None) -> Snapshot:
    key = key or active_generation(store)
    if (policy := known_policies(store).get(Generation.parse(key).digest_prefix)) is None:
        raise InputError(f"{key} names no stored policy; store one with `sediment policy add FILE`")
    snapshot = take_snapshot(store, policy, refresh=True)
    if snapshot.generation != key:
        raise InputError(f"{key} is not of the current quarantine revision; build {snapshot.generation} instead")
    return snapshot


def snapshot_of_run(store: Store, run_id: str, key: str | None, build_id: str | None = None) -> Snapshot:
    """The run's snapshot. Unless the run came with one, the first step to ask refreshes the mirrors and takes it."""
    choice = f"{RUNS}/{run_id}.json"
    chosen = store.objects.get_json(choice)
    chosen = chosen or store.objects.claim_json(choice, build_id or save_snapshot(store, _new_snapshot(store, key)))
    snapshot = load_snapshot(store, chosen)
    if snapshot.code != code_version():
        raise InputError("the run began with other code than this process has; run one release on every machine")
    return snapshot
