"""Score a patch by a task's tests. The commit's own tests and configuration replace whatever the patch does to them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sediment_assets.facts.suites import Recipe
from sediment_assets.tables.git.roles import role_of
from sediment_assets.verify.bench import Bench, Outcome, PatchRefused
from sediment_assets.verify.judging import SMALL_SUITE
from sediment_assets.verify.reports import Verdict, file_of
from sediment_resources.errors import ResourceError


class Grade(NamedTuple):
    reward: int
    """1 if every test of the task passed, else 0."""
    tests: dict[str, Verdict | Literal["missing"]]
    """The task's tests that were due to run. A `missing` one is in no report."""
    reason: str | None
    """Why the reward is 0: `patch_does_not_apply`, `tests_failed`, or how a run ended that did not finish."""
    output: str
    """The end of what the last command printed."""


class Exam(NamedTuple):
    """A task, and the bench of its repository."""

    bench: Bench
    base_commit: str
    commit: str
    recipe: Recipe
    fail_to_pass: Sequence[str]
    pass_to_pass: Sequence[str]

    def _run(self, patch: bytes, only: Sequence[str]) -> Outcome:
        return self.bench.run(self.base_commit, self.recipe, tests_from=self.commit, patch=patch, only=only)

    def _graded(self, patch: bytes, tests: Sequence[str], only: Sequence[str] = ()) -> Grade:
        ending, verdicts, output, _ = self._run(patch, only)
        if ending == "setup_failed" and (not patch.strip() or self._run(b"", only).ending == ending):
            raise ResourceError(f"the set-up fails without the patch too, so nothing can be graded: {output[-500:]}")
        passed = all(verdicts.get(test) == "passed" for test in tests)
        reason = None if passed else "tests_failed" if ending == "finished" else ending
        return Grade(int(passed), {test: verdicts.get(test, "missing") for test in tests}, reason, output)

    def _first_files(self) -> list[str]:
        """Those of the fail-to-pass tests, if the command can run them alone, as `verify` then did."""
        files = sorted({file_of(test) for test in self.fail_to_pass})
        return files if "$@" in self.recipe.test and {*map(role_of, files)} == {"test"} else []

    def grade(self, patch: bytes, *, quick: bool = False) -> Grade:
        """Most patches fail in the first files, so a large suite runs whole only after them. With `quick`, never."""
        tests, files = [*self.fail_to_pass, *self.pass_to_pass], self._first_files()
        near = [test for test in tests if file_of(test) in files]
        suffice = quick or near == tests
        try:
            first = self._graded(patch, near, files) if files and (suffice or len(tests) > SMALL_SUITE) else None
            return first if first and (suffice or not first.reward) else self._graded(patch, tests)
        except PatchRefused as error:
            return Grade(0, {}, "patch_does_not_apply", str(error))
