"""What every training table has in common: the screen that its rows pass, and its checks."""

from collections.abc import Callable, Mapping
from typing import Any

from sediment_assets.engine.table import Function, Table, table
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.training.checks import no_session_on_both_sides, sampled_patches_apply
from sediment_assets.tables.training.screening import UNFIT, screened


def training_table(shape: type[Shape], *, skips: Mapping[str, str], **declared: Any) -> Callable[[Function], Table]:
    checks = [no_session_on_both_sides, sampled_patches_apply]
    return table(shape, group="training", screen=screened, skips={**skips, **UNFIT}, checks=checks, **declared)
