"""What became of the work."""

from sediment_assets.pipeline.step import Step

STEPS: dict[str, Step] = {}
