"""The Dagster code location, and the partitions of its assets."""

from sediment_assets.defs.context import generations
from sediment_assets.defs.location import definitions
from sediment_resources.settings import Settings

__all__ = ["defs", "generations"]

defs = definitions(Settings())
