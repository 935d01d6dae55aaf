"""Say what a build would do, from what is staged. Nothing is computed or written."""

from functools import partial
from typing import Literal, NamedTuple

import polars as pl

from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, in_order, steps_in
from sediment_assets.engine.staging import staged_record


class Planned(NamedTuple):
    action: Literal["reuse", "recompute", "depends"]
    inputs: list[str]
    """To recompute: those that differ from the closest staged result. Depends: those that may yet change."""


def _planned(build: Build, name: str, unknown: list[str]) -> Planned:
    record, table = partial(staged_record, build.objects), STEPS[name]
    if not unknown and record(build.steps[name].record_key):
        return Planned("reuse", [])
    known = {read: build.reading(table, read, kind) for read, kind in table.inputs.items() if read not in unknown}
    known |= build.circumstances(table) | ({} if unknown else build.slicing(table, WHOLE))
    staged = filter(None, map(record, build.objects.keys(build.steps[name].folder)))
    changes = [[read for read in known if known[read] != result.inputs.get(read)] for result in staged]
    return Planned("depends", unknown) if [] in changes else Planned("recompute", min(changes, key=len, default=[]))


def plan(build: Build) -> dict[str, Planned]:
    """Each step, after those that it reads. One that is recomputed may give the same rows, so its readers depend."""
    planned: dict[str, Planned] = {}
    recut = [name for name, scope in build.scopes.items() if not staged_record(build.objects, scope.work.record_key)]
    for name in in_order():
        table, cut = STEPS[name], build.is_cut(STEPS[name])
        inputs = (table.inputs | {via.links: pl.DataFrame for via in table.via.values() if cut}).items()
        unknown = [read for read, kind in inputs if any(planned[s].action != "reuse" for s in steps_in(read, kind))]
        unknown += ["the blocks"] * (cut and table.scope in recut)
        planned[name] = _planned(build, name, unknown)
    return planned
