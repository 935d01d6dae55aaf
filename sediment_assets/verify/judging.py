"""Judge a commit by the runs so far, and say which further runs could change that.

A commit's whole suite runs once. Its parent runs only if something failed, and repeats are only of what differed.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from sediment_assets.shapes.codec import Row
from sediment_assets.tables.git.roles import is_test, role_of
from sediment_assets.verify.changes import Change, Side
from sediment_assets.verify.reports import file_of

SMALL_SUITE = 500
"""A suite of up to this many tests always runs whole. Of a larger one, further runs take only the files that matter."""
Tests = frozenset[str]
NONE: Tests = frozenset()
_SCRIPT = re.compile(r".+[._](?:test|spec)\.[cm]?[jt]sx?")


class Order(NamedTuple):
    """A run that is wanted."""

    subject: str
    attempt: int
    only: list[str]
    commit_sha: str
    tests_from: str | None
    recipe: Row


class Run(NamedTuple):
    suite_run_id: str
    only: Tests
    attempt: int
    ending: str
    exit_status: int | None
    passed: Tests
    failed: Tests
    skipped: Tests
    seconds: float

    @property
    def is_small(self) -> bool:
        return len(self.passed) + len(self.failed) <= SMALL_SUITE

    @property
    def files(self) -> set[str]:
        return set(map(file_of, self.passed | self.failed | self.skipped))

    def covers(self, files: Iterable[str]) -> bool:
        return not self.only or (bool(files := set(files)) and self.only.issuperset(files))


class Evidence:
    """The runs of one repository. A later run stands in for an earlier one of the same order."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._runs: dict[str, dict[tuple[Tests, int], Run]] = defaultdict(dict)
        for row in rows:
            sets = {name: frozenset(map(sys.intern, row[name])) for name in ("only", "passed", "failed", "skipped")}
            run = Run._make(sets.get(name, row[name]) for name in Run._fields)
            self._runs[row["subject"]][run.only, run.attempt] = run

    def of(self, side: Side, files: Collection[str] = ()) -> list[Run]:
        """The runs that cover these files, or else the whole suite."""
        return [run for run in self._runs.get(side.subject, {}).values() if run.covers(files)]

    @cached_property
    def flaky(self) -> Tests:
        """The tests that passed in one run, and not in another of the same files that should have had them."""
        found: set[str] = set()
        for runs in self._runs.values():
            finished = [run for run in runs.values() if run.ending == "finished"]
            ever = NONE.union(*(run.passed for run in finished))
            found.update(test for run in finished for test in ever - run.passed if run.covers([file_of(test)]))
        return frozenset(found)


def _unreported(side: Side, run: Run) -> set[str]:
    """The test files that a failed command says nothing of, as Bun does if it cannot load one."""
    return set(filter(_SCRIPT.fullmatch, side.tests)) - run.files if run.exit_status else set()


class _Undecided(Exception):
    """Its argument is the reason."""


class Judgement:
    """`fields` hold once `orders` is empty."""

    def __init__(self, change: Change, evidence: Evidence, repeats: int) -> None:
        self.change, self.evidence, self.repeats = change, evidence, repeats
        self.orders: list[Order] = []
        self.runs: dict[str, Run] = {}
        self.fields: Row = {"result": "neutral", "reason": None, "no_task": None, "seconds": 0.0}
        self.fields |= {name: [] for name in ("passing", "failing", "broken", "flaky", "fail_to_pass", "pass_to_pass")}
        for name, judge in (("reason", self._judge_commit), ("no_task", self._judge_task)):
            try:
                judge()
            except _Undecided as why:
                self.fields[name] = why.args[0]
        if self.fields["reason"] in {run.ending for run in self.runs.values()}:
            self.fields["result"] = "error"

    def _runs(self, side: Side, files: Collection[str] = (), times: int = 1, whole: int = 0) -> list[Run]:
        """That many runs that cover the files, or none once the missing ones are ordered, the first few `whole`."""
        only = sorted(files) if "$@" in side.recipe.test and side.tests.issuperset(files) else []
        runs = [run for run in self.evidence.of(side, only) if run.attempt <= times]
        self.runs |= {run.suite_run_id: run for run in runs}
        if errors := sorted(run.ending for run in runs if run.ending != "finished"):
            raise _Undecided(errors[0])
        missing = set(range(1, times + 1)) - {run.attempt for run in runs}
        asked = side.commit_sha, side.tests_from, side.recipe.model_dump()
        self.orders += [Order(side.subject, n, only if n > whole else [], *asked) for n in sorted(missing)]
        return [] if missing else runs

    def _tested(self) -> Side:
        if not self.change.after:
            raise _Undecided(self.change.passed_over)
        return self.change.after

    def _first(self, side: Side, files: Collection[str] = ()) -> Run:
        if not (runs := self._runs(side, files)):
            raise _Undecided("pending")
        return min(runs, key=lambda run: (bool(run.only), sorted(run.only)))

    def _repeat(self, tests: Tests, after: Side, other: Side) -> None:
        """The commit's last repeat is always of these tests' files alone, as `grade` runs them."""
        first, files, times = self._first(after), {file_of(test) for test in tests}, 1 + self.repeats
        whole = times if first.is_small else 0
        repeats = self._runs(after, files, max(times, whole + 1), whole), self._runs(other, files, times, whole)
        if not all(repeats):
            raise _Undecided("pending")

    def _judge_commit(self) -> None:
        after, before, flaky = self._tested(), self.change.before, self.evidence.flaky
        run = self._first(after)
        passing, failing = run.passed - flaky, run.failed - flaky
        self.fields |= {"passing": sorted(passing), "failing": sorted(failing), "seconds": run.seconds}
        self.fields["flaky"] = sorted((run.passed | run.failed) & flaky)
        files, unreported = {file_of(test) for test in failing}, _unreported(after, run)
        if before and (files := (files | unreported) - (after.tests - before.tests)):
            earlier = self._first(before, () if unreported else files)
            unloaded = {test for test in earlier.passed if file_of(test) in failing or file_of(test) in unreported}
            if broken := (earlier.passed & failing | unloaded) - run.passed - flaky:
                self._repeat(broken, after, before)
                self.fields |= {"result": "failed", "broken": sorted(broken)}
                return
            failing -= earlier.failed
        if failing or not passing:
            raise _Undecided("new_tests_fail" if failing else "none_passed")
        self.fields["result"] = "passed"

    def _judge_task(self) -> None:
        change, after = self.change, self._tested()
        run, roles = self._first(after), set(map(role_of, change.paths))
        passing, known = run.passed - self.evidence.flaky, self.evidence.of(change.before) if change.before else []
        if not change.base:
            raise _Undecided("no_parent")
        if "source" not in roles:
            raise _Undecided("no_source_change")
        if "test" not in roles and all(passing <= earlier.passed or not earlier.failed for earlier in known):
            raise _Undecided("no_test_change")
        changed = set(filter(is_test, change.paths))
        base = self._first(change.base, changed if not run.is_small and changed <= run.files else ())
        tried = {test for test in passing if base.covers([file_of(test)])}
        if not (mended := frozenset(tried - base.passed - base.skipped)):
            raise _Undecided("no_fail_to_pass")
        self._repeat(mended, after, change.base)
        kept = (tried & base.passed).union(*((passing - tried) & earlier.passed for earlier in known))
        self.fields |= {"fail_to_pass": sorted(mended), "pass_to_pass": sorted(kept)}
