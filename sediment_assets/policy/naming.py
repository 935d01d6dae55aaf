"""A policy in words."""

import json
from collections.abc import Iterator
from typing import Any

from sediment_assets.policy.policy import Policy


def _keys(document: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in document.items():
        yield from (
            _keys(value, f"{prefix}{name}.") if isinstance(value, dict) else [f"{prefix}{name} = {json.dumps(value)}"]
        )


def policy_name(policy: Policy) -> str:
    """The shipped policy that it extends, and each key that it changes."""
    shipped = {*_keys(Policy.shipped(policy.extends).model_dump())}
    changed = [key for key in _keys(policy.model_dump()) if key not in shipped]
    return f"{policy.extends} with {', '.join(changed)}" if changed else policy.extends
