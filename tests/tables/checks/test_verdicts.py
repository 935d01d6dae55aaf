"""What a command and its result say of the checks in it."""

import random

import pytest

from sediment_assets.policy.policy import ChecksPolicy
from sediment_assets.sources.vocabulary import command_result
from sediment_assets.tables.sessions.checks.shell import pipelines
from sediment_assets.tables.sessions.checks.verdicts import judge

GREEN, RED = "3 passed in 0.12s", "FAILED t.py::test_a[x y] - assert 1\n1 failed, 2 passed in 0.12s"
GO_OK, GO_RED = "ok  \tshop/cart\t0.2s", "--- FAIL: TestSum (0.0s)\nFAIL\nFAIL\tshop/cart\t0.2s\nFAIL"


def judged(command, result, policy=None, version="2.1.121"):
    result = command_result("Bash", [result], {"version": version})
    return list(judge(pipelines(command), result, policy or ChecksPolicy()))


def told(*arguments, **options):
    """Each check's verdict, or why it has none."""
    return " ".join(run.basis if run.verdict == "unknown" else run.verdict for run in judged(*arguments, **options))


KINDS = {
    "test": [
        *("pytest -q", ".venv/bin/python -m pytest", "uv run --extra dev pytest", "CI=1 timeout 60 npx jest"),
        *("python manage.py test", "npm test", "pnpm --filter api run test:unit", "yarn vitest run", "make lint test"),
        *("env A=b go test ./...", "cargo +nightly test", "./mvnw -q clean test", "./gradlew :app:test"),
        *("bash -c 'cd a && pytest'", "(cd a && pytest)", "doppler run --config ci -- bun test"),
    ],
    "lint": [
        "ruff check .",
        "ruff format --check",
        "bun run lint:fix",
        "go vet ./...",
        "cargo clippy",
        "gofmt -s -l .",
    ],
    "types": ["mypy .", "pnpm exec tsc --noEmit", "npm run typecheck", "cargo check"],
    "build": ["go build ./...", "npm run build", "mvn package -DskipTests", "gradle assemble"],
    None: [
        *("echo pytest", "grep -r 'go test' .", "git commit -m 'npm test && pytest'", "cat > a <<EOF\npytest\nEOF"),
        *("pytest --help", "pytest --collect-only", "tsc --watch", "ruff format .", "gofmt -l -w .", "npm ci"),
        *("pip install pytest", "npm install test", "bun run test.ts", "test -f a", "which pytest", "# pytest", ""),
    ],
}


@pytest.mark.parametrize(("command", "kind"), [(command, kind) for kind, each in KINDS.items() for command in each])
def test_kinds(command, kind):
    assert [run.check.kind for run in judged(command, "")] == [kind] * bool(kind)


RUNNERS = {
    "pytest": (f"=== {GREEN} ===", RED, ["t.py::test_a[x y]"], "no tests ran in 0.01s"),
    "python -m unittest": (
        "Ran 2 tests in 0.1s\n\nOK",
        "FAIL: test_a (t.T.test_a)\nRan 2 tests in 0.1s\n\nFAILED (failures=1)",
        ["t.T.test_a"],
        "Ran 0 tests in 0.0s\n\nOK",
    ),
    "jest": (
        "Tests:       1 skipped, 3 passed, 4 total",
        "  ● cart adds\nTests:       1 failed, 3 passed, 4 total",
        ["cart adds"],
        "No tests found, exiting with code 0",
    ),
    "vitest run": (
        "\x1b[2m      Tests \x1b[22m 3 passed (3)",
        " FAIL  a.test.ts > adds\n      Tests  1 failed | 2 passed (3)",
        ["a.test.ts > adds"],
        "No test files found",
    ),
    "bun test": (" 3 pass\n 0 fail", "(fail) adds [0.2ms]\n 2 pass\n 1 fail", ["adds"], " 0 pass\n 2 skip\n 0 fail"),
    "mocha": ("  3 passing (5ms)", "  2 passing (5ms)\n  1 failing", [], "  0 passing (0ms)"),
    "node --test": ("# pass 2\n# fail 0\n# cancelled 0", "not ok 1 - adds\n# fail 1", ["adds"], "# pass 0\n# fail 0"),
    "go test ./...": (GO_OK, GO_RED, ["TestSum"], f"{GO_OK} [no tests to run]"),
    "cargo test": (
        "test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed",
        "test cart::adds ... FAILED\ntest result: FAILED. 1 passed; 1 failed",
        ["cart::adds"],
        "test result: ok. 0 passed; 0 failed",
    ),
    "mvn test": (
        "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n[INFO]\n[INFO] BUILD SUCCESS",
        "[ERROR] a.CartTest.adds -- Time elapsed: 0.1 s <<< FAILURE!\n[INFO] BUILD FAILURE",
        ["a.CartTest.adds"],
        "[INFO] No tests to run.\n[INFO] BUILD SUCCESS",
    ),
    "gradle test": (
        "BUILD SUCCESSFUL in 2s",
        "CartTest > adds() FAILED\nBUILD FAILED in 2s",
        ["CartTest > adds()"],
        "> Task :test NO-SOURCE\nBUILD SUCCESSFUL in 2s",
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_summaries_behind_a_pipe(runner, ending):
    green, red, failing, empty = RUNNERS[runner]
    for command in (f"{runner} 2>&1 | tail -20", "make test 2>&1 | tail -20"):
        outputs = [text.replace("\n", ending) for text in (green, red, empty)]
        assert [told(command, output) for output in outputs] == ["passed", "failed", "no_tests"]
        assert judged(command, outputs[1])[0].failing_tests == failing
    assert told(runner, empty) == "no_tests"


@pytest.mark.parametrize("runner", RUNNERS)
def test_no_cut_of_a_failure_is_a_pass(runner):
    chance, (green, red, *_) = random.Random(0), RUNNERS[runner]
    lines = [*[green] * (runner in ("go test ./...", "cargo test")), *red.split("\n")]
    for count in range(1, len(lines) + 1):
        cuts = {
            f"head -{count}": lines[:count],
            f"tail -{count}": lines[-count:],
            "grep a": chance.sample(lines, count),
        }
        for cut, shown in cuts.items():
            assert told(f"{runner} | {cut}", "\n".join(shown)) != "passed"


CASES = {
    "exit code 0": ("make test", "all good", "passed"),
    "another exit code": ("cd a && make test", "Exit code 2\nno", "failed"),
    "the exit code outweighs a summary": ("pytest --cov", f"Exit code 1\n{GREEN}", "failed"),
    "a swallowed failure": ("make test", RED, "contradictory"),
    "a pipe hides the code": ("make test | tail -1", "done", "not_shown"),
    "unless pipefail is set": ("set -o pipefail; make test | tail -1", "Exit code 1\ndone", "failed"),
    "where head may have killed it": ("set -o pipefail; make test | head -1", "Exit code 1\ndone", "not_shown"),
    "grep's code is not the check's": ("pytest | grep FAILED", "Exit code 1", "not_shown"),
    "a client may forgive code 1": ("make test && git log | grep x", "no", "not_shown"),
    "or true": ("make test || true", "no", "not_shown"),
    "a later command's code": ("make test; git push", "Exit code 1", "not_shown"),
    "either may have failed": ("git pull && make test", "Exit code 1", "not_shown"),
    "a condition may have": ("[ -f a ] && make test", "Exit code 1", "not_shown"),
    "set -e may have stopped it": ("set -e; git pull; make test", "Exit code 1", "not_shown"),
    "it may not have run": ("git pull || make test", "", "not_shown"),
    "a whole chain passed": ("ruff check && mypy . && pytest", "", "passed passed passed"),
    "the second ran, so the first passed": (
        "go build ./... && go test ./...",
        f"Exit code 1\n{GO_RED}",
        "passed failed",
    ),
    "the second never ran": ("go build ./... 2>&1 && go test ./... | tail", "Exit code 1\na.go:1:1: no", "failed"),
    "each has its own summary": ("ruff check | tail; pytest | tail", f"All checks passed!\n{RED}", "passed failed"),
    "one summary for two runs": ("pytest a | tail -1; pytest b | tail -1", RED, "not_shown not_shown"),
    "a summary of one line survives grep": ("pytest | grep passed", GREEN, "passed"),
    "others do not": ("bun test | grep -E 'pass|fail'", " 3 pass\n 0 fail", "not_shown"),
    "errors beside no failure": ("bun test | tail", " 3 pass\n 0 fail\n 2 errors", "failed"),
    "head cut nothing": ("go test ./... | head -5", GO_OK, "passed"),
    "the client cut the end": ("go test ./... | tail -900", f"<persisted-output>\n{GO_OK}", "not_shown"),
    "silence": ("go vet ./... 2>&1 | head", "(Bash completed with no output)", "passed"),
    "silence through grep": ("tsc | grep cart", "", "not_shown"),
    "silence with errors thrown away": ("go vet ./... 2>/dev/null | head", "", "not_shown"),
    "silent tests": ("go test ./... | tail", "", "not_shown"),
    "gofmt always exits with 0": ("gofmt -l .", "cart.go", "failed"),
    "other commands list files too": ("gofmt -l .; git diff --name-only", "cart.go", "not_shown"),
    "a script's program is missing": ("make test | tail", "make: *** [test] Error 127", "could_not_run"),
    "a task runner's labels": ("npm test | tail", "api:test:  1 fail\n Tasks:    1 successful, 2 total", "failed"),
    "its own log": ("pytest > out 2>&1; tail -3 out", RED, "failed"),
    "another log": ("pytest > out; cat old", GREEN, "not_shown"),
    "a loop": ("for n in 1 2; do pytest; done", GREEN, "not_shown"),
    "a negation": ("! pytest", "", "not_shown"),
    "a group in a pipe": ("(make lint && make test) | tail -1", "no", "not_shown not_shown"),
    "the background": ("make test &", "", "not_shown"),
    "the client's background": ("pytest", "Command running in background with ID: b1. Output is", "unfinished"),
    "a timeout": ("timeout 5 pytest", "Exit code 124\n..", "unfinished"),
    "the client's timeout": ("pytest", "Exit code 143\nCommand timed out after 2m 0s", "unfinished"),
    "a refusal": ("pytest", "The user doesn't want to proceed with this tool use.", "could_not_run"),
    "a missing program": ("pytest | tail", "sh: pytest: command not found", "could_not_run"),
    "a sandbox": ("go test .", "Exit code 1\nopen /cache: operation not permitted\nFAIL", "could_not_run"),
    "a script that does not parse": ("pytest && (", "", "not_shown"),
    "deep nesting": ("( " * 2000 + "pytest" + " )" * 2000, "", "not_shown"),
}


@pytest.mark.parametrize(("command", "result", "expected"), CASES.values(), ids=CASES)
def test_verdicts(command, result, expected):
    assert told(command, result) == expected


def test_an_old_client_does_not_state_exit_codes():
    assert [told("pytest", output, version="1.0.80") for output in ("no", GREEN)] == ["not_shown", "passed"]


def test_a_teams_own_commands():
    policy = ChecksPolicy(test=["./ci/run", "just smoke*"], types=["make check"], ignore=["npm run build:docs"])
    commands = ["A=1 ci/run -x", "ci/runner", "just smoke-api", "make check", "npm run build:docs"]
    kinds = [[run.check.kind for run in judged(command, "", policy)] for command in commands]
    assert kinds == [["test"], [], ["test"], ["types"], []]
