"""Run a table's checks: those that every table has, and those that it declares."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from sediment_assets.engine import table as declared
from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.build import ALL, Build, Slice
from sediment_assets.engine.catalog import SKIP_LOG, is_ours
from sediment_assets.engine.code import code_of
from sediment_assets.engine.publishing.current import fall_of, rows_to_keep
from sediment_assets.engine.quarantine.citations import facts_in
from sediment_assets.engine.staging import Work
from sediment_assets.engine.table import Table
from sediment_assets.frames import Derived, as_parquet
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.text import content_hash, fingerprint
from sediment_assets.shapes.validity import invalid_fields

_ROWS_TO_KEEP = WeakKeyDictionary[Build, dict[str, int]]()


class Check(NamedTuple):
    name: str
    description: str
    blocking: bool
    faults: Callable[[Build, Table, Slice], Iterable[str]]

    def blocks(self, policy: Policy) -> bool:
        """Whether a fault keeps the build from being published. Sediment 0.6.1's rules can meet only one check."""
        return self.blocking and (not policy.upstream or self.faults is no_quarantined_fact)


Faults = list[tuple[Check, list[str]]]
"""Each check of a table, and what it found."""


def no_quarantined_fact(build: Build, table: Table, part: Slice) -> Iterator[str]:
    """No row holds or names a quarantined fact."""
    if (hidden := build.facts.quarantined).height and (rows := build.rows_in(table.name, part)).height:
        for fact_table, fact_id in facts_in(table.in_shape(rows, build.snapshot.origin), hidden).rows():
            yield f"holds the quarantined fact {fact_id} of {fact_table}"


def rows_match_their_schemas(build: Build, table: Table, part: Slice) -> Iterator[str]:
    """Every row has the fields of its schema, with values that the schema allows."""
    if (rows := build.rows_in(table.name, part)).height:
        for fault in invalid_fields(table.in_shape(rows, build.snapshot.origin), table.shape):
            yield f"breaks its schema in {fault}"


def no_sudden_fall_in_yield(build: Build, table: Table, _: Slice) -> Iterator[str]:
    """The table has not lost more than half its rows in `current/`. If it has, `current/` stays as it is."""
    if build not in _ROWS_TO_KEEP:
        _ROWS_TO_KEEP[build] = rows_to_keep(build.store, build.snapshot)
    if fall := fall_of(table.name, _ROWS_TO_KEEP[build], build.height(table.name)):
        yield fall


def _run(check: declared.Check, build: Build, table: Table, part: Slice) -> Iterable[str]:
    rows = build.rows_in(table.name, part) if is_ours(table) else build.published(table.name)
    with declared.blaming(f"the check {check.__name__} of {table.name}", check.__module__):
        return list(declared.apply(check, build.provider(table, part.block), rows))


def checks_of(table: Table) -> list[Check]:
    """A private step has only those that it declares, and they are reported with the build."""
    common: dict[Callable[[Build, Table, Slice], Iterable[str]], bool] = {}
    if table.published and table.name != SKIP_LOG:
        common = {no_quarantined_fact: True, rows_match_their_schemas: True}
    if table.group == "training":
        common[no_sudden_fall_in_yield] = False
    own = dict.fromkeys(table.checks, True) | dict.fromkeys(table.warnings, False)
    return [
        Check(check.__name__, inspect.getdoc(check) or "", blocking, partial(_run, check) if check in own else check)
        for check, blocking in (common | own).items()
    ]


def _by_block(table: Table) -> list[Check]:
    """A user's check may be about all the rows."""
    return [check for check in checks_of(table) if check.faults is not no_sudden_fall_in_yield and is_ours(table)]


def checking(build: Build, table: Table) -> Work | None:
    """The faults of each block of a table, if it is checked so. A block that has not changed is not checked again."""
    if not (build.is_cut(table) and (checks := _by_block(table))):
        return None
    asked = dict(pair for own in (*table.checks, *table.warnings) for pair in [*declared.parameters(own).items()][1:])
    hidden = content_hash(as_parquet(build.facts.quarantined)).hex()
    fixed = {"": fingerprint(build.circumstances(table), code_of(__name__), hidden, build.is_unbuilt(table.name))}

    def readings(block: str) -> dict[str, str]:
        rows = build.state(table.name) if block == WHOLE else build.steps[table.name].piece(block).rows
        read = {name: build.reading(table, name, kind, block) for name, kind in asked.items()}
        return fixed | build.slicing(table, block) | read | {"its rows": rows}

    def found(block: str) -> Derived:
        faults = [(c.name, fault) for c in checks for fault in c.faults(build, table, Slice(table.scope, block))]
        return Derived(pl.DataFrame(faults, {"check": pl.String, "fault": pl.String}, orient="row"))

    work = Work(build.staging, f"{table.name}-checks", readings, found, partial(build.blocks, table))
    return build.further.setdefault(work.name, work)


def faults_in(build: Build, table: Table) -> Faults:
    subject, kept = f"{table.name} " * table.published, {}
    if work := checking(build, table):
        found = work.joined()
        kept = {check.name: found.filter(check=check.name)["fault"].to_list() for check in _by_block(table)}
    faults = ((c, kept[c.name] if c.name in kept else c.faults(build, table, ALL)) for c in checks_of(table))
    return [(check, [subject + fault for fault in found]) for check, found in faults]


def grave(faults: Faults, policy: Policy) -> list[str]:
    """Those that keep a table from being written, and a build from being published."""
    return [fault for check, found in faults if check.blocks(policy) for fault in found]
