"""Generate docs/reference/policies.md from the policy's contract."""

import json
from collections.abc import Iterator

from sediment_assets.policy.policy import Policy, Section

INTRODUCTION = """# Policies

<!-- Generated from sediment_assets/policy/policy.py by `make schemas`. -->

A policy holds every setting that shapes derived rows. `--policy` takes a TOML file or the name of a shipped one.

| Name | Gives | Chosen |
|---|---|---|
| `thorough` | This product's rules, with [redaction](../concepts/redaction.md) | In every new lakehouse |
| `sediment-0.6.1` | [That program's rows and digests](compatibility.md), its faults included | Only by name |

A file names only the keys in which it differs from `thorough`. An unknown key or a value out of range is refused.

```toml
schema_version = 1

[attribution.jaccard]
min_similarity = 0.8
```

With `extends = "sediment-0.6.1"` before its first section, a file changes that policy instead. It may then have only
`attribution` and `split`, and has the digest that Sediment 0.6.1 gives it.

A policy is stored, fully resolved, under the SHA-256 of that document, whose first 12 digits name its
[generations](../concepts/architecture.md#generations). [Upkeep](../guides/upkeep.md) shows how to change policy.

## Keys

| Key | Default | Meaning |
|---|---|---|"""


def _keys(prefix: str, section: Section) -> Iterator[str]:
    for name, value in section:
        if isinstance(value, Section):
            yield from _keys(f"{prefix}{name}.", value)
        else:
            yield f"| `{prefix}{name}` | `{json.dumps(value)}` | {type(section).model_fields[name].description} |"


def policy_reference() -> str:
    return "\n".join([INTRODUCTION, *_keys("", Policy.shipped()), ""])
