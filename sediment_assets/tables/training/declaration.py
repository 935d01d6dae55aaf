"""What every training table has in common: its plain columns, the screen that its rows pass, and its checks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from sediment_assets.engine.table import Check, Function, Table, table
from sediment_assets.shapes.plain import with_plain_columns
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.session_splits import no_session_on_both_sides
from sediment_assets.tables.training.checks import sampled_patches_apply
from sediment_assets.tables.training.screening import UNFIT, UNFIT_PATCH, screened
from sediment_assets.tables.training.traits import Key, with_traits


def training_table(
    shape: type[Shape],
    *,
    key: Key | None = None,
    call: pl.Expr | None = None,
    skips: Mapping[str, str] | None = None,
    patches: bool = False,
    checks: Sequence[Check] = (),
    **declared: Any,
) -> Callable[[Function], Table]:
    """Declare a training set. `patches` says that its rows hold patches, which git must take.

    `call` gives the call that a row's session, model and time are taken from, if that is not `inference_call_id`.
    `key` names a row for good, by columns of the function's result. By default it is the row's call, or its session.
    """
    checks = [no_session_on_both_sides, *checks]
    skips = skips or {}
    if patches:
        checks, skips = [*checks, sampled_patches_apply], {**skips, **UNFIT_PATCH}
    traits = partial(with_traits, key=key, call=call, own_reward="reward" in shape.model_fields)
    return table(
        with_plain_columns(shape),
        group="training",
        complete=traits,
        screen=screened,
        skips={**skips, **UNFIT},
        checks=checks,
        **declared,
    )
