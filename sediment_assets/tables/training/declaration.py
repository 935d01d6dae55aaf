"""What every training table has in common: the screen that its rows pass, and its checks."""

from collections.abc import Callable, Mapping
from typing import Any

from sediment_assets.engine.table import Check, Function, Table, table
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.training.checks import no_session_on_both_sides, sampled_patches_apply
from sediment_assets.tables.training.screening import UNFIT, UNFIT_PATCH, screened


def training_table(
    shape: type[Shape], *, skips: Mapping[str, str], patches: bool = False, **declared: Any
) -> Callable[[Function], Table]:
    """Declare a training set. `patches` says that its rows hold patches, which git must take."""
    checks: list[Check] = [no_session_on_both_sides]
    if patches:
        checks, skips = [*checks, sampled_patches_apply], {**skips, **UNFIT_PATCH}
    return table(shape, group="training", screen=screened, skips={**skips, **UNFIT}, checks=checks, **declared)
