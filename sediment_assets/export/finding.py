"""Find the finished build that a reader means."""

from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import (
    Manifest,
    current_build,
    current_revision,
    find_build,
    latest_build,
    snapshot_of,
)
from sediment_assets.engine.publishing.current import served_build
from sediment_assets.engine.quarantine.traces import hidden_since
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy


def _since_quarantined(store: Store, record: BuildRecord) -> str | None:
    """A fact that the build read and that is hidden now. It may have swayed a row that does not cite it."""
    snapshot = snapshot_of(store, record.build_id)
    since = record.quarantine_revision if store.facts_of(snapshot) else 0  # else the log may have been restored
    return hidden_since(store.facts(), since).read_by(store, snapshot) if current_revision(store) > since else None


def _default_build(store: Store) -> BuildRecord | None:
    """The one in `current/`, unless the active policy has a build of another generation."""
    newest, served = (
        current_build(store) or latest_build(store, policy_digest=active_policy(store).digest),
        served_build(store),
    )
    return served if newest is None or (served and served.generation == newest.generation) else newest


def finished(store: Store, name: str | None, policy: Policy | None = None) -> tuple[BuildRecord, Manifest]:
    """The build with this id or generation; without one, the newest of the policy, which is the active by default."""
    if name is None:
        newest = latest_build(store, policy_digest=policy.digest) if policy else _default_build(store)
        name = newest.build_id if newest else ""
    if (found := find_build(store, name)) is None:
        missing = name or f"of the {'' if policy else 'active '}policy"
        raise InputError(
            f"no build {missing} is in {store.objects.root}; run `sediment build`, or see `sediment builds`"
        )
    return found


def refuse_quarantined(store: Store, record: BuildRecord, remedy: str) -> None:
    if fact := _since_quarantined(store, record):
        raise InputError(
            f"build {record.build_id} was made from {fact}, which has since been quarantined; "
            f"run `sediment build` and read the new build, or {remedy}"
        )
