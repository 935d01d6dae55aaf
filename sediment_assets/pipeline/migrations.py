"""Bring a lakehouse of an earlier format up to date.

Each migration can be run again from any point, and the format version moves only once it is done. So a kill loses
nothing: the next command starts that migration over. None changes a fact, a pin or a bundle.
"""

import logging
from collections.abc import Callable

from sediment_assets.contracts.policy import THOROUGH, UPSTREAM, Policy
from sediment_assets.pipeline.policies import ACTIVE, activate, remember, stored_policies
from sediment_resources.lakehouse import FORMAT_VERSION, Lakehouse
from sediment_resources.objects import Folder
from sediment_resources.privacy import make_private

log = logging.getLogger("sediment")


def _safe_defaults(lakehouse: Lakehouse) -> None:
    """Policies rest on `thorough`, unless Sediment 0.6.1's was chosen, and the folder is its owner's alone."""
    if make_private(lakehouse.local_folder) and isinstance(lakehouse.objects, Folder):
        log.warning("%s is now private to its owner; docs/operations.md says how to share it", lakehouse.objects.root)
    for policy in stored_policies(lakehouse).values():
        remember(lakehouse, policy.as_thorough())
    chosen = (document := lakehouse.objects.get_json(ACTIVE)) and Policy.model_validate(document)
    if chosen == Policy.shipped(UPSTREAM):
        log.warning("the active policy `default` is now called `%s`; `%s` mends its faults", UPSTREAM, THOROUGH)
        return
    activate(lakehouse, policy := chosen.as_thorough() if chosen else Policy.shipped())
    own = "" if policy == Policy.shipped() else " with your own values"
    log.warning("the active policy is now `%s`%s; `sediment build` brings current/ up to date", THOROUGH, own)


MIGRATIONS: dict[int, Callable[[Lakehouse], None]] = {2: _safe_defaults}
"""By the format version that each one leads to."""


def migrate(lakehouse: Lakehouse) -> None:
    for version in range(lakehouse.format_version + 1, FORMAT_VERSION + 1):
        MIGRATIONS[version](lakehouse)
        lakehouse.stamp(version)
