"""How each check of a script went, as far as its exit code and its output decide."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sediment_assets.policy.policy import ChecksPolicy
from sediment_assets.sources.results import Result
from sediment_assets.tables.sessions.checks.commands import Check, check_of, program
from sediment_assets.tables.sessions.checks.exits import chain, own_exit, successes, surely_ran
from sediment_assets.tables.sessions.checks.runners import RUNNERS, TASKS, Runner
from sediment_assets.tables.sessions.checks.shell import Pipeline

Verdict = Literal["passed", "failed", "unknown"]
Basis = Literal[
    "exit_code", "summary", "silence", "unfinished", "could_not_run", "no_tests", "contradictory", "not_shown"
]

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_LABEL = re.compile(r"(?m)^(?:\[stderr\] )?(?:\[[a-z][\w:-]*\] |[@\w/.-]+[: ](?:test|lint|type|build|check)[\w:-]*: )?")
"""What a task runner puts before each line of a task."""
_ANNOUNCEMENT = re.compile(r"\s*|[$>] .*")
_COULD_NOT_RUN = re.compile(
    r"(?im)command not found|^\S*sh: .*: not found$|operation not permitted|dial tcp: lookup|no matches found: "
    r"|missing script|script not found|no rule to make target|no task \S+ found|: No module named \w+$|\bcd:.*no such"
    r"|(?:exited with code|failed with exit code|\] Error) 12[67]\b"
)
_REPLAYING = ("cat", "tail", "head", "gh", "docker")
_LISTING = ("git", "ls", "find", "grep", "rg")
_STOPPED = 124
"""From this exit code on, a command timed out, could not start or was killed."""


class Judged(NamedTuple):
    place: int
    """Among the script's pipelines."""
    check: Check
    verdict: Verdict
    basis: Basis
    failing_tests: list[str]


def _voices(check: Check, others: list[Check]) -> list[Runner]:
    """The runners whose lines can only be this check's, among those of its script."""
    if not others:
        return [check.runner] if check.runner else [TASKS, *(each for each in RUNNERS if each.exit_code_tells)]
    return [
        runner
        for runner in ([check.runner] if check.runner else RUNNERS)
        if runner.kind == check.kind
        and (check.runner or runner.exit_code_tells)
        and not runner.compiles
        and not any(
            runner == other.runner if other.runner else other.kind in (runner.kind, "build") for other in others
        )
    ]


def _mimics(script: list[Pipeline], check: Check) -> bool:
    """Whether it may print what a runner wrote at another time, or bare file names as a check that only lists them."""
    programs = _REPLAYING + (_LISTING if check.runner and not check.runner.exit_code_tells else ())
    written = {each.diverted_to for each in script}
    return any(
        name in programs and not each.diverted_to and written.isdisjoint(each.words)
        for each in script
        for name in program(each.words)[:1]
    )


@dataclass
class _Run:
    """One check, and what the script that it is in gave."""

    script: list[Pipeline]
    place: int
    check: Check
    voices: list[Runner]
    result: Result

    def _lines(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf"(?m)^(?:{pattern})", self.result.output)

    def _says(self, pattern: str, runners: Iterable[Runner]) -> bool:
        return any(any(self._lines(getattr(runner, pattern))) for runner in runners)

    def says_failed(self) -> bool:
        return self._says("failed", self.voices)

    def says_passed(self) -> bool:
        alike = (each for each in self.voices if each in (TASKS, self.check.runner) or each.kind == self.check.kind)
        return self._says("passed", alike)

    def failing_tests(self) -> list[str]:
        lines = (line for runner in self.voices for line in self._lines(runner.failing_test))
        return sorted({"".join(line.groups("")).strip() for line in lines})

    def _ran_no_test(self) -> bool:
        testers = [each for each in self.voices if each is not TASKS and each.kind == self.check.kind]
        return self._says("no_tests", testers) and not (self._says("passed", testers) or self._says("failed", testers))

    def _shows_end(self) -> bool:
        """Whether the last lines that it wrote are among those that the agent saw."""
        pipeline = self.script[self.place]
        for command in map(" ".join, pipeline.filters):
            if head := re.fullmatch(r"head(?: (?:-n ?|-)(\d+))?", command):
                if self.result.output.count("\n") + 2 > int(head[1] or 10):
                    return False
            elif not re.fullmatch(r"cat|tee .*|tail(?: (?:-n ?|-)[1-9]\d*)?", command):
                return False
        return self.result.whole and not pipeline.diverted_to

    def _summary_holds(self) -> bool:
        if self.check.runner:
            return self.check.runner.one_line or self._shows_end()
        return self._shows_end() and not self._says("failed", [TASKS])

    def _silent(self) -> bool:
        """Whether it ran to its end and had nothing to say, which is how most linters and compilers pass."""
        echoed = {" ".join(each.words[1:]) for each in self.script if each.words[:1] == ["echo"]}
        ended = self.result.exit_code == 0 and surely_ran(self.script, self.place) and self._shows_end()
        return ended and all(line in echoed or _ANNOUNCEMENT.fullmatch(line) for line in self.result.output.split("\n"))

    def verdict(self, succeeded: bool | None) -> tuple[Verdict, Basis]:
        """`succeeded` is what its own exit code says, if that is known."""
        status, code, pipeline = self.result.status, self.result.exit_code, self.script[self.place]
        if status != "ok" and not 0 < (code or 0) < _STOPPED:
            never = status in ("refused", "error") and code in (None, 126, 127)
            return "unknown", "could_not_run" if never else "unfinished"
        if pipeline.obscure:
            return "unknown", "not_shown"
        failed, passed = self.says_failed(), self.says_passed()
        if not (succeeded or (passed and not failed)) and _COULD_NOT_RUN.search(self.result.output):
            return "unknown", "could_not_run"
        if self._ran_no_test():
            return "unknown", "no_tests"
        if succeeded is False:
            return "failed", "exit_code"
        if failed:
            doubted = succeeded or (passed and self.check.runner and self.check.runner.one_line)
            return ("unknown", "contradictory") if doubted else ("failed", "summary")
        if succeeded:
            return "passed", "exit_code"
        if passed and self._summary_holds():
            return ("unknown", "contradictory") if code and not pipeline.filters else ("passed", "summary")
        return ("passed", "silence") if self.check.kind != "test" and self._silent() else ("unknown", "not_shown")


def judge(script: list[Pipeline], result: Result, policy: ChecksPolicy) -> Iterator[Judged]:
    """Each check of the script, but for those that an earlier failure is known to have kept from running."""
    checks = {place: check for place, each in enumerate(script) if (check := check_of(each.words, policy))}
    if not checks:
        return
    result, runs = result._replace(output=_LABEL.sub("", _ESCAPE.sub("", result.output))), []
    for place, check in checks.items():
        others = [other for at, other in checks.items() if at != place]
        voices = [] if _mimics(script, check) else _voices(check, others)
        runs.append(_Run(script, place, check, voices, result))
    known = successes(script, result.exit_code, [run.place for run in runs if run.says_failed() or run.says_passed()])
    for run in runs:
        if not any(known.get(before) is False for before in chain(script, run.place)[:-1]):
            tells = not run.check.runner or run.check.runner.exit_code_tells
            verdict, basis = run.verdict(own_exit(script, run.place, known) if tells else None)
            yield Judged(run.place, run.check, verdict, basis, run.failing_tests() if verdict == "failed" else [])
