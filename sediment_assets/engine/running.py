"""The one way to build: check and write a selection of tables and what they lack, two steps at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, in_order
from sediment_assets.engine.checks import Faults, faults_in, grave
from sediment_assets.engine.generations import TableVersion
from sediment_assets.engine.publishing.publish import commit_table, write_table, written
from sediment_assets.engine.threads import in_pairs
from sediment_resources.delta import DataFile


class Outcome(NamedTuple):
    name: str
    faults: Faults
    """Empty if the step was not checked."""
    table: TableVersion | None = None
    """None if it is private, has a grave fault, or was neither selected nor lacking."""


def run_steps(
    build: Build,
    selected: Collection[str],
    needed: Collection[str],
    checked: Collection[str],
    shards: Mapping[str, Sequence[DataFile]],
) -> Iterator[Outcome]:
    """Each step's outcome, after those of the steps that it reads. `shards` has the files that workers have written.

    The `selected` tables are written, and the `needed` ones unless they are there. Each passes its checks first.
    """

    def run(name: str) -> Outcome:
        build.result(name)
        wanted = name in selected or (name in needed and STEPS[name].published and not written(build, name))
        if not wanted and name not in checked:
            return Outcome(name, [])
        faults = faults_in(build, STEPS[name])
        if not wanted or grave(faults, build.snapshot.policy):
            return Outcome(name, faults)
        table = commit_table(build, name, shards[name]) if name in shards else write_table(build, name)
        return Outcome(name, faults, table)

    return in_pairs(run, in_order([*selected, *needed, *checked]))
