"""What every training table has in common: its plain columns, the screen that its rows pass, and its checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from sediment_assets.engine.table import OURS, Check, Function, Table, table
from sediment_assets.shapes.plain import with_plain_columns
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.session_splits import no_session_on_both_sides
from sediment_assets.tables.training.checks import sampled_patches_apply
from sediment_assets.tables.training.screening import UNFIT, UNFIT_PATCH, screened
from sediment_assets.tables.training.text_steps import TextTable, screened_whole
from sediment_assets.tables.training.traits import Key, with_traits


def training_table(
    shape: type[Shape],
    *,
    key: Key | None = None,
    call: pl.Expr | None = None,
    skips: Mapping[str, str] | None = None,
    patches: bool = False,
    feedback: bool = False,
    checks: Sequence[Check] = (),
    **declared: Any,
) -> Callable[[Function], Table]:
    """Declare a training set. `patches` says that its rows hold patches, which git must take, and `feedback`
    that they hold a person's words outside their messages.

    `call` gives the call that a row's session, model and time are taken from, if that is not `inference_call_id`.
    `key` names a row for good, by columns of the function's result. By default it is the row's call, or its session.
    """
    checks = [*{check.__name__: check for check in (no_session_on_both_sides, *checks)}.values()]
    skips = skips or {}
    if patches:
        checks, skips = [*checks, sampled_patches_apply], {**skips, **UNFIT_PATCH}
    traits = partial(with_traits, key=key, call=call, own_reward="reward" in shape.model_fields)
    declared.setdefault("screen", screened)
    declared |= {"group": "training", "complete": traits, "skips": {**skips, **UNFIT}, "checks": checks}

    def declare(function: Function) -> Table:
        made = table(with_plain_columns(shape), **declared)(function)
        if made.scope != "session" or not made.module.startswith(OURS):  # a user's row may hold or cite anything
            return replace(made, scope="org", screen=screened_whole)
        return TextTable(**vars(made)) if patches or feedback else made

    return declare
