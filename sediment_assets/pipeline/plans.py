"""Say what a build would do, from what is staged. Nothing is computed or written."""

from functools import cache, partial
from graphlib import TopologicalSorter
from typing import Literal, NamedTuple

from sediment_assets.pipeline.build import Build, staged_record
from sediment_assets.pipeline.steps import STEPS


class Planned(NamedTuple):
    action: Literal["reuse", "recompute", "depends"]
    inputs: list[str]
    """To recompute: those that differ from the closest staged result. Depends: the steps that may yet change."""


def _planned(build: Build, name: str, unknown: list[str]) -> Planned:
    record = partial(staged_record, build.store)
    if not unknown and record(build.staged_key(name)):
        return Planned("reuse", [])
    known = {read: build.reading(read) for read in STEPS[name].inputs if read not in unknown}
    staged = filter(None, map(record, build.store.objects.keys(f"{build.staging}/steps/{name}")))
    changes = [[read for read in known if known[read] != result.inputs[read]] for result in staged]
    return Planned("depends", unknown) if [] in changes else Planned("recompute", min(changes, key=len, default=[]))


def plan(build: Build) -> dict[str, Planned]:
    """Each step, after those that it reads. One that is recomputed may give the same rows, so its readers depend."""
    planned: dict[str, Planned] = {}
    for name in in_order():
        unknown = [read for read in STEPS[name].inputs if read in planned and planned[read].action != "reuse"]
        planned[name] = _planned(build, name, unknown)
    return planned


def in_order() -> list[str]:
    reads = {name: [read for read in step.inputs if read in STEPS] for name, step in STEPS.items()}
    return list(TopologicalSorter(reads).static_order())


@cache
def upstream(name: str) -> set[str]:
    """A step, and all that it reads through others."""
    return {name}.union(*(upstream(read) for read in STEPS[name].inputs if read in STEPS))
