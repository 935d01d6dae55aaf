"""How a table's texts are screened: in the table itself if it is computed whole, and else by two steps before it."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from inspect import Parameter, Signature
from typing import Any, TypeVar, get_type_hints

import polars as pl

from sediment_assets.engine.services import Upstream
from sediment_assets.engine.table import Table, parameters
from sediment_assets.frames import Derived
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.training.screening import screened
from sediment_assets.tables.training.texts import RowTexts, TextFault, hashed_texts, text_faults

T = TypeVar("T")


def _inputs(*functions: Callable[..., Any]) -> dict[str, Any]:
    """What they ask for after their rows."""
    return {name: get_type_hints(f, include_extras=True)[name] for f in functions for name in [*parameters(f)][1:]}


def _taking(asked: Mapping[str, Any], body: Callable[[dict[str, Any]], Any], module: str = __name__) -> Any:
    """A function with these parameters, by name and type, which gives `body` its arguments by name."""

    def function(*inputs: Any) -> Any:
        return body(dict(zip(asked, inputs, strict=True)))

    function.__module__, function.__annotations__ = module, dict(asked)
    vars(function)["__signature__"] = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in asked])
    return function


def _with(given: Mapping[str, Any], function: Callable[..., T], rows: pl.DataFrame, **options: Any) -> T:
    return function(rows, *(given[name] for name in _inputs(function)), **options)


def _whole(given: dict[str, Any]) -> Derived:
    faults = _with(given, text_faults, _with(given, hashed_texts, given["rows"]))
    return _with(given, screened, given["rows"], text_faults=faults)


screened_whole = _taking({"rows": pl.DataFrame} | _inputs(screened, hashed_texts, text_faults), _whole)


class TextTable(Table):
    """A training table that is computed by blocks of sessions, and whose rows hold texts.

    `NAME_texts` makes each block's rows and keeps only their hashes, and `NAME_faults` judges those of all blocks. The
    table makes the rows again, and reads only its block's faults. So what is costly belongs in earlier steps.
    """

    def __init__(self, **declared: Any) -> None:
        super().__init__(**declared)
        faults = f"{self.name}_faults"
        asked = parameters(screened) | {faults: pl.DataFrame}
        screen = _taking(asked, lambda given: _with(given, screened, given["rows"], text_faults=given[faults]))
        object.__setattr__(self, "screen", screen)

    @cached_property
    def steps(self) -> list[Table]:
        unscreened = replace(Table(**{field.name: getattr(self, field.name) for field in fields(self)}), screen=None)
        texts, faults = f"{self.name}_texts", f"{self.name}_faults"

        def hashed(given: dict[str, Any]) -> pl.DataFrame:
            if given["upstream"]:
                return schema_of(RowTexts).to_frame()
            return _with(given, hashed_texts, unscreened.run(lambda name, _: given[name], "org", upstream=False).rows)

        hashing = _taking(unscreened.inputs | _inputs(hashed_texts) | {"upstream": Upstream}, hashed, self.module)
        judging = _taking({texts: pl.DataFrame} | _inputs(text_faults), lambda given: text_faults(*given.values()))
        return [
            Table(
                texts, hashed_texts.__doc__ or "", hashing, RowTexts, self.scope, self.whole, self.via, group="private"
            ),
            Table(faults, text_faults.__doc__ or "", judging, TextFault, "org", group="private"),
            self,
        ]
