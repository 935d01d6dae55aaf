"""Which training sets can be trained on, and what each other one lacks. It all follows from the declarations."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, TRAINING
from sediment_assets.engine.table import Table, apply
from sediment_assets.explain.why.reasons import RECIPE_OFF, account, all_calls, frames_read, is_off


class Readiness(NamedTuple):
    rows: int
    obstacle: str | None
    """None if the set is ready."""


def _reasons_by_nearness(build: Build, table: Table) -> Iterator[set[str]]:
    """Those of the table, then those of the step that it sifts, and so on."""
    yield {*build.skips(table)["reason"].unique()}
    yield {case.reason for case in table.otherwise}
    for name in STEPS.keys() & frames_read(table)[:1]:
        yield from _reasons_by_nearness(build, STEPS[name])


def _furthest_reason(build: Build, table: Table) -> str:
    """Most calls edit nothing, and never come near a set. Those that came furthest say more."""
    reasons = account(build, table.name).left_out
    nearest = (each for near in _reasons_by_nearness(build, table) for each in reasons if each.reason in near)
    first = next(chain(nearest, reasons), None)
    return f"{first.reason} ({first.count}): {first.meaning}" if first else "nothing came as far as this set"


def _obstacle(build: Build, table: Table) -> str | None:
    rows = build.rows(table)
    if rows.is_empty() and all_calls(build).is_empty():
        return "needs transcripts, which `sediment import REPO --transcripts PATH` reads"
    if is_off(build, table.name):
        return ": ".join(RECIPE_OFF)
    if need := next((line for need in table.needs for line in apply(need, build.provider(table), rows)), None):
        return f"needs {need}"
    return _furthest_reason(build, table) if rows.is_empty() else None


def readiness(build: Build) -> dict[str, Readiness]:
    return {name: Readiness(build.rows(name).height, _obstacle(build, STEPS[name])) for name in TRAINING}
