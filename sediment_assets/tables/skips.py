"""Every input that gave no row, from every step."""

import polars as pl

from sediment_assets.engine.services import Skips
from sediment_assets.engine.table import table
from sediment_assets.frames import SKIPS, Skip


@table(Skip, scope="session", order=["stage", *SKIPS])
def skips(every_step: Skips) -> pl.DataFrame:
    """One row per input that a step left out, or doubt that it has about a row, with the step and the reason."""
    return every_step
