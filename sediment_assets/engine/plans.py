"""Say what a build would do, from what is staged. Nothing is computed or written."""

from functools import partial
from typing import Literal, NamedTuple

from sediment_assets.engine.build import Build, staged_record, staging_folder
from sediment_assets.engine.catalog import STEPS, in_order, steps_in


class Planned(NamedTuple):
    action: Literal["reuse", "recompute", "depends"]
    inputs: list[str]
    """To recompute: those that differ from the closest staged result. Depends: those that may yet change."""


def _planned(build: Build, name: str, unknown: list[str]) -> Planned:
    record, table = partial(staged_record, build.objects), STEPS[name]
    if not unknown and record(build.staged_key(name)):
        return Planned("reuse", [])
    known = {read: build.reading(table, read) for read in table.inputs if read not in unknown}
    known |= build.circumstances(table)
    staged = filter(None, map(record, build.objects.keys(f"{staging_folder()}/steps/{name}")))
    changes = [[read for read in known if known[read] != result.inputs.get(read)] for result in staged]
    return Planned("depends", unknown) if [] in changes else Planned("recompute", min(changes, key=len, default=[]))


def plan(build: Build) -> dict[str, Planned]:
    """Each step, after those that it reads. One that is recomputed may give the same rows, so its readers depend."""
    planned: dict[str, Planned] = {}
    for name in in_order():
        inputs = STEPS[name].inputs.items()
        unknown = [read for read, kind in inputs if any(planned[s].action != "reuse" for s in steps_in(read, kind))]
        planned[name] = _planned(build, name, unknown)
    return planned
