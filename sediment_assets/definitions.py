"""The Dagster code location."""

from sediment_assets.defs.location import defs

__all__ = ["defs"]
