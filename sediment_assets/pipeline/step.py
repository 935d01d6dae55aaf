"""A step: a pure function, and the table that it fills, if any."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import polars as pl

from sediment_assets.contracts.conform import Origin, conform
from sediment_assets.contracts.shape import Shape
from sediment_assets.contracts.validity import faults_by_row
from sediment_assets.derive.frames import Derived, derived, skipped
from sediment_assets.exports.chat import Mapper
from sediment_assets.exports.screening import screened

_ANY_ORIGIN = Origin("local", 0, "0" * 64)


def _parameters(function: Callable[..., Derived]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]


def in_shape(rows: pl.DataFrame, shape: type[Shape], origin: Origin) -> pl.DataFrame:
    """With the columns of their table, but still with hashes in the place of messages."""
    return conform(rows, shape, origin, {"prompt", "messages"} & {*rows.columns})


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
        """Its function's parameters, and what the rows of a table are then held against."""
        screens = {"staging": [], "derived": ["upstream"], "training": [*_parameters(screened)[1:], "upstream"]}
        return list(dict.fromkeys([*_parameters(self.function), *screens[self.group]]))

    def run(self, value: Callable[[str], Any]) -> Derived:
        """Under our rules a table has no row that breaks its shape, nor a training table one that is unfit."""
        rows, skips = self.function(*map(value, _parameters(self.function)))
        if self.shape is None or value("upstream"):
            return Derived(rows, skips)
        faults = pl.Series(faults_by_row(in_shape(rows, self.shape, _ANY_ORIGIN), self.shape), dtype=pl.String)
        invalid = skipped(rows.with_columns(detail=faults).drop_nulls("detail"), "row", "breaks_schema")
        rows, unfit = Derived(rows.filter(faults.is_null()))
        if self.group == "training":
            rows, unfit = screened(rows, *map(value, _parameters(screened)[1:]))
        return derived(rows, skips, invalid, unfit)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function.func if isinstance(self.function, partial) else self.function) or ""


derived_table = partial(Step, group="derived")
training_table = partial(Step, group="training")
chat_table = partial(Step, group="training", mapper=Mapper)
