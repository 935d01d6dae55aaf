"""A step: a pure function, and the table that it fills, if any."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from sediment_assets.contracts.shape import Shape
from sediment_assets.derive.frames import Derived
from sediment_assets.exports.chat import Mapper


@dataclass(frozen=True)
class Step:
    function: Callable[..., Derived]
    """Each parameter is named after a fact table, a step, a section of the policy or a service, and is given it."""
    shape: type[Shape] | None = None
    """The rows of its table. A step without one is only staged."""
    group: Literal["staging", "derived", "training"] = "staging"
    mapper: type[Mapper] | None = None
    """Turns its `prompt` column of message hashes into chat messages, when rows are written."""

    @cached_property
    def inputs(self) -> list[str]:
        parameters = inspect.signature(self.function).parameters.values()
        return [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function.func if isinstance(self.function, partial) else self.function) or ""


derived_table = partial(Step, group="derived")
training_table = partial(Step, group="training")
chat_table = partial(Step, group="training", mapper=Mapper)
