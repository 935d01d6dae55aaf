"""Policies: shipped, in a file, or stored in the lakehouse under their digest."""

from importlib.resources import files
from pathlib import Path

from sediment_assets.contracts.builds import DIGEST_DIGITS
from sediment_assets.contracts.errors import InputError
from sediment_assets.contracts.policy import Policy
from sediment_assets.contracts.toml import parse_toml
from sediment_assets.pipeline.store import Store

SHIPPED = ("default", "thorough")
ACTIVE = "active-policy.json"


def shipped_policy(name: str) -> Policy:
    return parse_toml(Policy, (files("sediment_assets.contracts") / "policies" / f"{name}.toml").read_bytes(), name)


def stored_policies(store: Store) -> dict[str, Policy]:
    """By the start of their digest, as a generation names them."""
    policies = (Policy.model_validate(store.objects.get_json(key)) for key in store.objects.keys("policies"))
    return {policy.digest[:DIGEST_DIGITS]: policy for policy in policies}


def remember(store: Store, policy: Policy) -> Policy:
    if store.objects.get_json(key := f"policies/{policy.digest}.json") is None:
        store.objects.put_json(key, policy.model_dump())
    return policy


def active_policy(store: Store) -> Policy:
    document = store.objects.get_json(ACTIVE)
    return Policy.model_validate(document) if document else shipped_policy("default")


def activate(store: Store, policy: Policy) -> None:
    store.objects.put_json(ACTIVE, remember(store, policy).model_dump())


def find_policy(store: Store, name: str | None) -> Policy:
    """A shipped policy, a TOML file or a stored policy's digest; without a name, the active policy."""
    if name is None:
        return active_policy(store)
    if name in SHIPPED:
        return shipped_policy(name)
    if Path(name).is_file():
        return parse_toml(Policy, Path(name).read_bytes(), name)
    for policy in (*stored_policies(store).values(), *map(shipped_policy, SHIPPED)):
        if len(name) >= DIGEST_DIGITS and policy.digest.startswith(name):
            return policy
    raise InputError(f"no policy {name}; give a TOML file, a stored policy's digest, or one of {', '.join(SHIPPED)}")
