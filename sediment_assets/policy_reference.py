"""Generate docs/policies.md from the policy's contract and the shipped policies."""

import json
from collections.abc import Iterator
from typing import Any, get_args

from sediment_assets.contracts.policy import Policy, Section
from sediment_assets.pipeline.policies import shipped_policy

INTRODUCTION = """# Policies

<!-- Generated from sediment_assets/contracts/policy.py by `make schemas`. -->

A policy holds every setting that shapes derived rows. `--policy` takes a TOML file or the name of a shipped one.

| Name | Gives |
|---|---|
| `default` | The rows of Sediment 0.6.1. It is the active policy of a new lakehouse |
| `thorough` | Every improvement turned on. `sediment import` makes it the active policy of a new lakehouse |

A file names only the keys in which it differs from `default`. To start from `thorough`, copy
[its file](../sediment_assets/contracts/policies/thorough.toml). An unknown key or a value out of range is refused.

```toml
schema_version = 1

[attribution.jaccard]
min_similarity = 0.8
```

A policy is stored, fully resolved, under the SHA-256 of its keys, whose first 12 digits name its
[generations](architecture.md#generations). A key that Sediment 0.6.1 lacks is left out of the digest while it has its
default, so a policy that both accept has one digest in both. [Upkeep](upkeep.md) shows how to change policy.

## Keys

A section that is *off* is turned on by naming it; its keys then have the defaults shown.

| Key | `default` | `thorough` | Meaning |
|---|---|---|---|"""


def _spelled(value: Any) -> str:
    return "off" if value is None else "on" if isinstance(value, Section) else f"`{json.dumps(value)}`"


def _keys(prefix: str, plain: Section, thorough: Section) -> Iterator[str]:
    for name, field in type(plain).model_fields.items():
        usual, improved = getattr(plain, name), getattr(thorough, name)
        if not isinstance(usual, Section):
            changed = _spelled(improved) if improved != usual else ""
            yield f"| `{prefix}{name}` | {_spelled(usual)} | {changed} | {field.description} |"
        section = next((kind for kind in get_args(field.annotation) if Section in getattr(kind, "__mro__", ())), None)
        if usual := section() if section else isinstance(usual, Section) and usual:
            yield from _keys(f"{prefix}{name}.", usual, improved or usual)


def policy_reference() -> str:
    return "\n".join([INTRODUCTION, *_keys("", Policy(schema_version=1), shipped_policy("thorough")), ""])
