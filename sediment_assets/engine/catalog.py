"""Every declared table: those under `sediment_assets.tables`, and those of the user's modules."""

import pkgutil
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.metadata import entry_points

import polars as pl

from sediment_assets.engine.code import code_of
from sediment_assets.engine.publishing.terms import mirror_authors, private_addresses, private_terms, session_workplaces
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.services import SERVICES, HiddenObservations, RecordedCalls, Skips, TrainingSets
from sediment_assets.engine.table import OURS, Table, blaming, parameters
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import FACTS, STORED
from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import SECTIONS
from sediment_assets.shapes.kinds import schema_of
from sediment_resources.settings import Settings

PACKAGE, ENTRY_POINTS = "sediment_assets.tables", "sediment.tables"
SCOPES = ("session", "repository", "org")
SKIP_LOG = "skips"
"""The table of all skips. It may name a hidden fact, as the cause of a missing row, and holds nothing of it."""
_BEHIND: dict[object, set[str]] = {
    Messages: {"messages"},
    RecordedCalls: {"inference_calls", "call_continuations"},
    HiddenObservations: {"session_commit_observations"},
}


def _declared(module: str) -> list[Table]:
    return [step for value in vars(import_module(module)).values() if isinstance(value, Table) for step in value.steps]


def _outside() -> Iterator[Table]:
    for module in (*(point.module for point in entry_points(group=ENTRY_POINTS)), *Settings().tables):
        with blaming(f"loading the tables of {module}", module):
            if not (found := _declared(module)):
                raise InputError(f"{module} declares no table; use `sediment_assets.table` in a module of its own")
        for table in found:
            with blaming(f"declaring the table {table.name}", table.module):
                # The code is named now, since its files may be edited while this process runs what it imported.
                _ = table.inputs, schema_of(table.shape), code_of_table(table)
            yield table


def is_ours(table: Table) -> bool:
    return table.module.startswith(OURS)


def code_of_table(table: Table) -> str:
    return code_of(table.module, table.shape.__module__)


def _refuse_mistakes(table: Table, steps: dict[str, Table]) -> None:
    readable = FACTS | {name: step.shape for name, step in steps.items() if step.published or is_ours(table)}
    for name, kind in (table.inputs if is_ours(table) else parameters(table.function)).items():
        if not (name in readable if kind is pl.DataFrame else kind in (*SERVICES, *SECTIONS)):
            alike = "".join(f", such as {other}" for other in get_close_matches(name, readable, 1))
            raise InputError(
                f"the parameter {name} of the table {table.name} is unknown; "
                f"it must be a pl.DataFrame that is named after a fact table or a table{alike}"
            )
    shapes = [table.shape, *(readable[name] for name in table.inputs if name in readable)]
    if table.scope not in SCOPES and not any(table.scope in shape.model_fields for shape in shapes):
        raise InputError(f"the scope {table.scope!r} of the table {table.name} is not {', '.join(SCOPES)} or a column")
    if not re.fullmatch("[a-z][a-z0-9_]*", table.name):
        raise InputError(f"{table.module} declares {table.name}; name a table in lower case, digits and underscores")


def _discover() -> dict[str, Table]:
    modules = pkgutil.walk_packages(import_module(PACKAGE).__path__, f"{PACKAGE}.")
    found: dict[str, Table] = {}
    engines = (withheld_calls, session_workplaces, mirror_authors, private_addresses, private_terms)
    for table in (*engines, *(t for m in modules for t in _declared(m.name)), *_outside()):
        if found.setdefault(table.name, table) is not table or table.name in (*STORED, "builds", "changes", "exports"):
            raise InputError(f"{table.module} declares {table.name}, and that name is taken; rename the function")
    for table in found.values():
        _refuse_mistakes(table, found)
    return dict(sorted(found.items(), key=lambda named: (named[0] == SKIP_LOG, named[1].group, named[0])))


STEPS = _discover()
"""By name, the private ones too."""
TABLES = {name: table for name, table in STEPS.items() if table.published}
TRAINING = [name for name, table in STEPS.items() if table.group == "training"]
FOR_TRAINERS = [name for name, table in TABLES.items() if name in TRAINING or not is_ours(table)]
"""The training tables and the user's: their text is redacted, `export` writes them, and `why` lists them."""
CLEANED = [*FOR_TRAINERS, "offered_tools"]
"""Those, and the tools that an export adds to their rows."""


def steps_in(name: str, kind: object) -> list[str]:
    """The steps behind a parameter."""
    if kind in (Skips, TrainingSets):
        return TRAINING if kind == TrainingSets else [name for name in STEPS if name != SKIP_LOG]
    return [name] if kind is pl.DataFrame and name in STEPS else []


def steps_read(name: str) -> list[str]:
    links = [(via.links, pl.DataFrame) for via in STEPS[name].via.values()]
    return [step for asked in (*STEPS[name].inputs.items(), *links) for step in steps_in(*asked)]


def reads_whole(reader: Table, name: str) -> bool:
    """Whether every block gets all of an input. A user's table sees only its published columns."""
    if name in reader.whole or name in reader.via or is_ours(reader):
        return name in reader.whole
    shape = STEPS[name].shape if name in STEPS else FACTS.get(name)
    return shape is None or reader.scope_column not in shape.model_fields


@cache
def is_cut(table: Table) -> bool:
    """Whether a large lakehouse computes it block by block."""
    return table.scope in ("session", "repository") and not all(reads_whole(table, name) for name in table.inputs)


def by_same_blocks(name: str, scope: str) -> bool:
    """Whether each block of a step holds just that block's rows. `skips` has them in the block that met them."""
    return name in STEPS and name != SKIP_LOG and STEPS[name].scope == scope and is_ours(STEPS[name])


@cache
def parents(name: str) -> frozenset[str]:
    """The facts and tables in a step's signature, and the messages if it holds text. Private steps pass theirs on."""
    step = STEPS[name]
    found = {"messages"} if step.published and (step.mapper or "Binary" in str(schema_of(step.shape))) else set()
    for parameter, kind in step.inputs.items():
        found |= {parameter} if kind is pl.DataFrame and parameter in FACTS else _BEHIND.get(kind, set())
        for read in steps_in(parameter, kind):
            found |= {read} if read in TABLES else parents(read)
    return frozenset(found)


def in_order(names: Iterable[str] = STEPS) -> list[str]:
    """These steps and all that they read, each after those that it reads."""
    wanted = set[str]().union(*map(ancestors, names))
    return [name for name in _ORDER if name in wanted]


@cache
def ancestors(name: str) -> set[str]:
    """A step, and all that it reads through others."""
    return {name}.union(*map(ancestors, steps_read(name)))


try:
    _ORDER = list(TopologicalSorter({name: steps_read(name) for name in STEPS}).static_order())
except CycleError as error:
    raise InputError(f"these tables read one another: {', '.join(error.args[1][1:])}") from None
