"""The one way to build: check and write a selection of tables and what they lack, two steps at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.checks import Faults, faults_in, grave
from sediment_assets.engine.generations import TableVersion
from sediment_assets.engine.publishing.publish import write_table
from sediment_assets.engine.rounds import Wanted
from sediment_assets.engine.threads import in_pairs
from sediment_resources.delta import DataFile


class Outcome(NamedTuple):
    name: str
    faults: Faults
    """Empty if the step was not checked."""
    table: TableVersion | None = None
    """None if it is private, has a grave fault, or was neither selected nor lacking."""


def run_steps(build: Build, wanted: Wanted, files: Iterable[DataFile]) -> Iterator[Outcome]:
    """Each step's outcome, after those of the steps that it reads. `files` are those that tasks have written."""
    made = {file.content: file for file in files}

    def run(name: str) -> Outcome:
        build.result(name)
        if not (writes := wanted.writes(build, name)) and name not in wanted.checked:
            return Outcome(name, [])
        faults = faults_in(build, STEPS[name])
        if not writes or grave(faults, build.snapshot.policy):
            return Outcome(name, faults)
        return Outcome(name, faults, write_table(build, name, made))

    return in_pairs(run, wanted.steps)
