"""Every step of a build, by name. Those with a shape are the Dagster assets and the Delta tables."""

from sediment_assets.contracts.artifacts import Skip
from sediment_assets.contracts.shape import Shape
from sediment_assets.pipeline.step import Step
from sediment_assets.pipeline.steps import authorship, core, measures, recipes, rewards, training

STEPS: dict[str, Step] = authorship.STEPS | core.STEPS | measures.STEPS | training.STEPS | recipes.STEPS | rewards.STEPS

_IN_GROUPS = sorted(STEPS.items(), key=lambda named: named[1].group)
TABLES: dict[str, type[Shape]] = {name: step.shape for name, step in _IN_GROUPS if step.shape} | {"skips": Skip}
TRAINING = [name for name, step in STEPS.items() if step.group == "training"]
