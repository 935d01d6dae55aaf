"""Pull-request outcomes and the rewards that follow from them."""

from sediment_assets.pipeline.step import Step

STEPS: dict[str, Step] = {}
