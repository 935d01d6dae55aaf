"""Every declared table: those under `sediment_assets.tables`, and those of the user's modules."""

import pkgutil
from collections.abc import Iterable, Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.metadata import entry_points

import polars as pl

from sediment_assets.engine.blocks import session_blocks
from sediment_assets.engine.code import code_of
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.services import SERVICES, Skips, TrainingSets
from sediment_assets.engine.table import Table
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import FACTS, STORED
from sediment_assets.policy.policy import SECTIONS
from sediment_resources.settings import Settings

OURS, ENTRY_POINTS = "sediment_assets.tables", "sediment.tables"
SKIP_LOG = "skips"
"""The table of all skips. It may name a hidden fact, as the cause of a missing row, and holds nothing of it."""


def _declared(module: str) -> list[Table]:
    return [value for value in vars(import_module(module)).values() if isinstance(value, Table)]


def _outside() -> Iterator[Table]:
    for module in (*(point.module for point in entry_points(group=ENTRY_POINTS)), *Settings().tables):
        try:
            found = _declared(module)
        except Exception as error:
            raise InputError(f"the tables of {module} cannot be loaded: {type(error).__name__}: {error}") from error
        if not found:
            raise InputError(f"{module} declares no table; use `sediment_assets.table` in a module of its own")
        yield from found


def is_ours(table: Table) -> bool:
    return table.module.startswith("sediment_assets.")


def _refuse_unknown_inputs(table: Table, steps: dict[str, Table]) -> None:
    for name, kind in table.inputs.items():
        readable = name in FACTS or (name in steps and (steps[name].published or is_ours(table)))
        if not (readable if kind is pl.DataFrame else kind in (*SERVICES, *SECTIONS)):
            raise InputError(
                f"the parameter {name} of the table {table.name} is unknown; "
                "name a pl.DataFrame after a fact table or a table, or give it the type of a service"
            )


def _discover() -> dict[str, Table]:
    modules = pkgutil.walk_packages(import_module(OURS).__path__, f"{OURS}.")
    found: dict[str, Table] = {}
    for table in (withheld_calls, session_blocks, *(t for m in modules for t in _declared(m.name)), *_outside()):
        if found.setdefault(table.name, table) is not table or table.name in (*STORED, "builds"):
            raise InputError(f"{table.module} declares {table.name}, and that name is taken; rename the function")
    for table in found.values():
        _refuse_unknown_inputs(table, found)
    return dict(sorted(found.items(), key=lambda named: (named[0] == SKIP_LOG, named[1].group, named[0])))


STEPS = _discover()
"""By name, the private ones too."""
TABLES = {name: table for name, table in STEPS.items() if table.published}
TRAINING = [name for name, table in STEPS.items() if table.group == "training"]


def steps_in(name: str, kind: object) -> list[str]:
    """The steps behind a parameter."""
    if kind in (Skips, TrainingSets):
        return TRAINING if kind == TrainingSets else [name for name in STEPS if name != SKIP_LOG]
    return [name] if kind is pl.DataFrame and name in STEPS else []


def steps_read(name: str) -> list[str]:
    return [step for asked in STEPS[name].inputs.items() for step in steps_in(*asked)]


def in_order(names: Iterable[str] = STEPS) -> list[str]:
    """These steps and all that they read, each after those that it reads."""
    wanted = set[str]().union(*map(ancestors, names))
    return [name for name in _ORDER if name in wanted]


@cache
def ancestors(name: str) -> set[str]:
    """A step, and all that it reads through others."""
    return {name}.union(*map(ancestors, steps_read(name)))


def code_of_table(table: Table) -> str:
    return code_of(table.module, table.shape.__module__)


try:
    _ORDER = list(TopologicalSorter({name: steps_read(name) for name in STEPS}).static_order())
except CycleError as error:
    raise InputError(f"these tables read one another: {', '.join(error.args[1][1:])}") from None
