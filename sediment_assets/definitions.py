"""The Dagster code location."""

from sediment_assets.defs.location import definitions
from sediment_resources.settings import Settings

defs = definitions(Settings())
