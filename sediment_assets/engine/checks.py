"""Run a table's checks: those that every table has, and those that it declares."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sediment_assets.engine import table as declared
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import SKIP_LOG, is_ours
from sediment_assets.engine.publishing.current import fall_of, rows_to_keep
from sediment_assets.engine.quarantine.citations import facts_in
from sediment_assets.engine.table import Table
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.validity import invalid_fields

_ROWS_TO_KEEP = WeakKeyDictionary[Build, dict[str, int]]()


class Check(NamedTuple):
    name: str
    description: str
    blocking: bool
    faults: Callable[[Build, Table], Iterable[str]]

    def blocks(self, policy: Policy) -> bool:
        """Whether a fault keeps the build from being published. Sediment 0.6.1's rules can meet only one check."""
        return self.blocking and (not policy.upstream or self.faults is no_quarantined_fact)


Faults = list[tuple[Check, list[str]]]
"""Each check of a table, and what it found."""


def no_quarantined_fact(build: Build, table: Table) -> Iterator[str]:
    """No row holds or names a quarantined fact."""
    if (hidden := build.facts.quarantined).height and build.rows(table).height:
        for fact_table, fact_id in facts_in(table.in_shape(build.rows(table), build.snapshot.origin), hidden).rows():
            yield f"holds the quarantined fact {fact_id} of {fact_table}"


def rows_match_their_schemas(build: Build, table: Table) -> Iterator[str]:
    """Every row has the fields of its schema, with values that the schema allows."""
    if (rows := build.rows(table)).height:
        for fault in invalid_fields(table.in_shape(rows, build.snapshot.origin), table.shape):
            yield f"breaks its schema in {fault}"


def no_sudden_fall_in_yield(build: Build, table: Table) -> Iterator[str]:
    """The table has not lost more than half its rows in `current/`. If it has, `current/` stays as it is."""
    if build not in _ROWS_TO_KEEP:
        _ROWS_TO_KEEP[build] = rows_to_keep(build.store, build.snapshot)
    if fall := fall_of(table.name, _ROWS_TO_KEEP[build], build.rows(table).height):
        yield fall


def _run(check: declared.Check, build: Build, table: Table) -> Iterable[str]:
    rows = build.rows(table) if is_ours(table) else build.published(table.name)
    with declared.blaming(f"the check {check.__name__} of {table.name}", check.__module__):
        return list(declared.apply(check, build.provider(table), rows))


def checks_of(table: Table) -> list[Check]:
    """A private step has only those that it declares, and they are reported with the build."""
    common: dict[Callable[[Build, Table], Iterable[str]], bool] = {}
    if table.published and table.name != SKIP_LOG:
        common = {no_quarantined_fact: True, rows_match_their_schemas: True}
    if table.group == "training":
        common[no_sudden_fall_in_yield] = False
    own = dict.fromkeys(table.checks, True) | dict.fromkeys(table.warnings, False)
    return [
        Check(check.__name__, inspect.getdoc(check) or "", blocking, partial(_run, check) if check in own else check)
        for check, blocking in (common | own).items()
    ]


def faults_in(build: Build, table: Table) -> Faults:
    subject = f"{table.name} " * table.published
    return [(check, [subject + fault for fault in check.faults(build, table)]) for check in checks_of(table)]


def grave(faults: Faults, policy: Policy) -> list[str]:
    """Those that keep a table from being written, and a build from being published."""
    return [fault for check, found in faults if check.blocks(policy) for fault in found]
