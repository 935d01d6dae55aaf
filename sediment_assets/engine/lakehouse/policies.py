"""Policies: shipped, in a file, or stored in the lakehouse under their digest."""

import logging
from pathlib import Path

from sediment_assets.engine.generations import DIGEST_DIGITS
from sediment_assets.engine.lakehouse.policy_files import with_files
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import THOROUGH, UPSTREAM, Policy
from sediment_assets.shapes.toml import parse_toml
from sediment_resources.lakehouse import Lakehouse

SHIPPED = (THOROUGH, UPSTREAM)
ACTIVE = "active-policy.json"
log = logging.getLogger("sediment")


def read_policy(content: bytes, name: str) -> Policy:
    """A file changes keys of `thorough`, unless it extends the other one."""
    return parse_toml(Policy, content, name, extends=THOROUGH).resolved()


def stored_policies(store: Lakehouse) -> dict[str, Policy]:
    """By the start of their digest, as a generation names them."""
    policies = (Policy.model_validate(store.objects.get_json(key)) for key in store.objects.keys("policies"))
    return {policy.digest[:DIGEST_DIGITS]: policy for policy in policies}


def remember(store: Lakehouse, policy: Policy) -> Policy:
    if store.objects.get_json(key := f"policies/{policy.digest}.json") is None:
        store.objects.put_json(key, policy.model_dump())
    return policy


def active_policy(store: Lakehouse) -> Policy:
    document = store.objects.get_json(ACTIVE)
    return Policy.model_validate(document) if document else Policy.shipped()


def activate(store: Lakehouse, policy: Policy) -> None:
    store.objects.put_json(ACTIVE, remember(store, policy).model_dump())


def named_policy(store: Lakehouse, name: str | None) -> Policy:
    """A shipped policy, a TOML file or a stored policy's digest; without a name, the active policy."""
    if name is None:
        return active_policy(store)
    if name in SHIPPED:
        return Policy.shipped(name)
    if Path(name).is_file():
        return with_files(store, read_policy(Path(name).read_bytes(), name), Path(name).parent)
    for policy in (*stored_policies(store).values(), *map(Policy.shipped, SHIPPED)):
        if len(name) >= DIGEST_DIGITS and policy.digest.startswith(name):
            return policy
    raise InputError(
        f"no policy {name}; give {THOROUGH} (the right rows), {UPSTREAM} (that program's rows, with its faults), "
        "a TOML file or a stored policy's digest"
    )


def find_policy(store: Lakehouse, name: str | None) -> Policy:
    """The one to build for a name."""
    if not (named := named_policy(store, name)).outdated:
        return named
    policy = named.as_thorough()
    digests = (each.digest[:DIGEST_DIGITS] for each in (named, policy))
    log.warning("policy %s has switches that are gone; using %s, which has its values on top of `thorough`", *digests)
    return policy
