"""The stale blocks of a build, as rounds of tasks that need nothing of one another.

A round takes each block through all the steps that it can reach before some step needs the results of other blocks.
What has no blocks is computed between rounds. Tasks only work ahead: what none did is done when it is asked for.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from sediment_assets.engine.blocks import WHOLE
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS, by_same_blocks, in_order, is_cut, steps_in, steps_read
from sediment_assets.engine.checks import checking, faults_in, grave
from sediment_assets.engine.publishing.files import mentioning, unwritten_blocks, write_block
from sediment_assets.engine.publishing.publish import written
from sediment_assets.engine.staging import Work
from sediment_assets.engine.table import Table
from sediment_assets.engine.threads import in_pairs
from sediment_resources.delta import DataFile


class Wanted(NamedTuple):
    """The `selected` tables are written, and the `needed` ones unless they are there. Each passes its checks first."""

    selected: Collection[str]
    needed: Collection[str]
    checked: Collection[str]

    @property
    def steps(self) -> list[str]:
        return in_order([*self.selected, *self.needed, *self.checked])

    def writes(self, build: Build, name: str) -> bool:
        return name in self.selected or (name in self.needed and STEPS[name].published and not written(build, name))


class Task(NamedTuple):
    round: int
    block: str
    names: list[str]


def _is_handed_over(reader: Table, step: str) -> bool:
    """Whether each block of the reader needs only the same block of the step."""
    across = {*reader.whole, *reader.via, *(via.links for via in reader.via.values())}
    behind = {name for read, kind in reader.inputs.items() if read in across for name in steps_in(read, kind)}
    return is_cut(reader) and by_same_blocks(step, reader.scope) and step not in across | behind


@cache
def _round(name: str) -> int:
    """The round that computes a step, or before which it is computed."""
    waits = {read: is_cut(STEPS[read]) and not _is_handed_over(STEPS[name], read) for read in steps_read(name)}
    return max((_round(read) + wait for read, wait in waits.items()), default=0)


CHECKING = max(_round(name) + is_cut(table) for name, table in STEPS.items())
WRITING = CHECKING + 1
ROUNDS = range(WRITING + 1)


def _to_compute(build: Build, names: list[str]) -> Iterator[tuple[str, str]]:
    """A step that reads a stale block may be stale itself, and only a task can tell."""
    stale = defaultdict[str, set[str]](set)
    for name in names:
        table, blocks = STEPS[name], build.blocks(STEPS[name])
        for read, kind in table.inputs.items():  # slices are staged here, once for all tasks
            if {*names}.isdisjoint(steps_in(read, kind)):
                build.reading(table, read, kind, blocks[0])
        doubtful = set[str]().union(*(stale[read] for read in steps_read(name)))
        stale[name] = {block for block in blocks if block in doubtful or not build.steps[name].is_staged(block)}
        yield from ((block, name) for block in stale[name])


def _inspections(build: Build, name: str) -> Iterator[Work]:
    """What must be known of a table's blocks before they are written."""
    return filter(None, (checking(build, STEPS[name]), mentioning(build, name)))


def _to_check(build: Build, wanted: Wanted) -> Iterator[tuple[str, str]]:
    for name in (name for name in wanted.steps if name in wanted.checked or wanted.writes(build, name)):
        stale = {block for work in _inspections(build, name) for block in work.blocks() if not work.is_staged(block)}
        yield from ((block, name) for block in stale - {WHOLE})


def _to_write(build: Build, wanted: Wanted) -> Iterator[tuple[str, str]]:
    for name in wanted.steps:
        if STEPS[name].published and wanted.writes(build, name) and not written(build, name):
            blocks = unwritten_blocks(build, name)
            if blocks and not grave(faults_in(build, STEPS[name]), build.snapshot.policy):
                yield from ((block, name) for block in blocks)


def tasks_of(build: Build, wanted: Wanted, number: int) -> list[Task]:
    """Those of one round, once the tasks of the rounds before it are done."""
    if not build.scopes:
        return []
    steps = wanted.steps
    list(in_pairs(build.result, (name for name in steps if _round(name) + is_cut(STEPS[name]) <= number)))
    if number < CHECKING:
        due = _to_compute(build, [name for name in steps if is_cut(STEPS[name]) and _round(name) == number])
    else:
        due = (_to_check if number == CHECKING else _to_write)(build, wanted)
    names = defaultdict(list)
    for block, name in due:
        names[block].append(name)
    return [Task(number, block, names[block]) for block in sorted(names)]


def perform(build: Build, task: Task) -> list[DataFile]:
    """Gives the files that it has written."""
    if task.round == WRITING:
        build.staging.forget()  # each frame is read once now, and text needs the room
        return [write_block(build, name, task.block) for name in task.names]
    for name in task.names:
        for work in _inspections(build, name) if task.round == CHECKING else [build.steps[name]]:
            work.piece(task.block)
    return []
