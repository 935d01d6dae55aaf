"""The common runners of checks, and the lines by which each says how a run went."""

from typing import Literal, NamedTuple

Kind = Literal["test", "lint", "types", "build"]
_NEVER = "(?!)"


class Runner(NamedTuple):
    """Patterns match from the start of a line, or of what follows a task runner's label."""

    kind: Kind
    command: str
    """Matches the start of a command's words, joined by spaces. It has no group."""
    failed: str = _NEVER
    passed: str = _NEVER
    """Says that all went well, if no line says otherwise and the output's end is shown."""
    failing_test: str = _NEVER
    """Its groups, joined, are the test's name."""
    no_tests: str = _NEVER
    one_line: bool = False
    """Whether `passed` is a summary of the whole run, which holds whatever else is cut."""
    compiles: bool = False
    """Whether its lines are a compiler's, which other checks write too."""
    exit_code_tells: bool = True


_GO_ERROR = r"(?:vet: )?\S+\.go:\d+:\d+: "
_CARGO = (r"error(?:\[E\d+\]: |: could not compile)", r" +Finished .* in \d")
_MAVEN = (r"(?:\[\w+\] )?BUILD FAILURE", r"(?:\[INFO\] )?BUILD SUCCESS$")
_GRADLE = ("BUILD FAILED", "BUILD SUCCESSFUL")
_PYTEST_END = r".* in \d+\.\d+s\b"
_MAVEN_TESTS = r"mvnw?(?!.* -D(?:skipTests|maven\.test\.skip))"

RUNNERS = (
    # Python
    Runner(
        "test",
        r"py\.?test",
        failed=rf"(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?){_PYTEST_END}|(?:FAILED|ERROR) \S+\.py\b"
        r"|FAIL Required test coverage",
        passed=rf"(?:=+ )?[1-9]\d* passed(?!.*\d (?:failed|error)){_PYTEST_END}",
        failing_test=r"(?:FAILED|ERROR) (\S+\.py::.+?)(?: - .*)?$|(\S+\.py::\S+) (?:FAILED|ERROR)\b",
        no_tests=rf"(?:=+ )?(?:no tests ran|\d+ (?:deselected|skipped)(?!.*\d (?:passed|error))){_PYTEST_END}",
        one_line=True,
    ),
    Runner(
        "test",
        r"unittest|manage\.py test",
        failed=r"FAILED \((?:failures|errors)=",
        passed=r"Ran ([1-9]\d*) tests? in .*\n+OK(?! \(skipped=\1\))",
        failing_test=r"(?:FAIL|ERROR): \w+ \(([\w.]+)\)",
        no_tests=r"Ran 0 tests|NO TESTS RAN|OK \(skipped=",
        one_line=True,
    ),
    Runner("test", "tox|nox", r" *evaluation failed :\(|nox > Session .* failed", r" *congratulations :\)"),
    Runner(
        "lint",
        r"ruff(?! (?:format|rule|version|config|clean))",
        failed=r"Found \d+ errors?(?:\.$| \(\d+ fixed, [1-9]\d* remaining)",
        passed=r"All checks passed!|Found \d+ errors? \(\d+ fixed, 0 remaining",
    ),
    Runner(
        "lint",
        r"(?:ruff format|black|isort)(?: .*)? --check(?:-only)?",
        failed=r"[Ww]ould reformat|\d+ files? would be reformatted",
        passed=r"\d+ files? (?:already formatted|would be left unchanged)",
    ),
    Runner("lint", "flake8|pylint", failed=r"\S+\.py:\d+:\d+: [A-Z]+\d+"),
    Runner("lint", "pre-commit run", failed=r".*\.{3}Failed$"),
    Runner("types", "mypy", r"Found \d+ errors? in \d+ files?|\S+\.pyi?:[\d:]+ error: ", "Success: no issues found"),
    Runner("types", "(?:based)?pyright|ty check", r"[1-9]\d* errors?, \d+ warning", r"0 errors, \d+ warning"),
    # JavaScript
    Runner(
        "test",
        "jest|vitest",
        failed=r" *(?:Tests|Test Suites|Test Files):? +[1-9]\d* failed| *FAIL +\S+\.[cm]?[jt]sx?\b"
        r"| +Errors +\d+ error|Jest: .*threshold",
        passed=r" *Tests:? +(?:\d+ (?:skipped|todo), )*[1-9]\d* passed",
        failing_test=r" *FAIL +(\S+ > .+)|  ● (?!Console$|Test suite failed|.*Warning)(.+)",
        no_tests=r"No tests? (?:files )?found| *Tests:? +\d+ skipped(?:, \d+ total| \(\d+\))",
    ),
    Runner(
        "test",
        "bun test",
        failed=r" *[1-9]\d* fail$| *0 fail\n *\d+ errors?$|\(fail\) |# Unhandled error between tests",
        passed=r" *[1-9]\d* pass\n(?: *\d+ \w+.*\n)* *0 fail$| *0 fail\n *[1-9]\d* expect\(\) calls",
        failing_test=r"\(fail\) (.+?)(?: \[[\d.]+m?s\])?$",
        no_tests=r"The following filters did not match|error: regex .* matched 0 tests|No tests found| *0 pass$",
    ),
    Runner(
        "test",
        r"mocha|playwright test",
        failed=r"  [1-9]\d* fail(?:ing|ed)$",
        passed=r"  [1-9]\d* pass(?:ing|ed) \(",
        no_tests=r"  0 passing|Error: No test(?:s| files) found",
    ),
    Runner(
        "test",
        r"(?:node|tsx)(?: -\S+)* --test",
        failed=r"[#\u2139] fail [1-9]",
        passed=r"[#\u2139] pass [1-9]\d*\n. fail 0\n. cancelled 0",
        failing_test=r" *not ok \d+ - (.+)| *✖ (.+) \([\d.]+ms\)$",
        no_tests=r"[#\u2139] pass 0",
    ),
    Runner("types", "(?:vue-)?tsc|tsgo", failed=r"(?:\S.*(?:\(\d+,\d+\):|:\d+:\d+ -) )?error TS\d+: "),
    Runner("lint", "eslint|next lint", r"✖ \d+ problems? \([1-9]|ESLint found too many", r"✖ \d+ problems? \(0 err"),
    Runner(
        "lint",
        "biome (?:check|lint|ci)",
        failed=r"Found \d+ errors?\.$| +\xd7 Some (?:errors|warnings) were emitted",
        passed=r"Checked [1-9]\d* files? in ",
    ),
    Runner("lint", r"prettier(?: .*)? (?:--check|-c)", r".*Code style issues", "All matched files use Prettier"),
    Runner("lint", "oxlint", r"Found \d+ warnings? and [1-9]", r"Found \d+ warnings? and 0 errors"),
    Runner(
        "build",
        "(?:vite|next|astro) build",
        failed=r"error during build|Failed to compile|> Build error",
        passed=r"✓ built in |[\d:]+ \[build\] Complete!",
    ),
    # Go
    Runner(
        "test",
        r"go test(?!.* -(?:c|list)\b)|gotestsum",
        failed=r"FAIL(?:$|\s+\S+\s+(?:[\d.]+s|\[\w+ failed\]))| *--- FAIL: |DONE \d+ tests.* (?:failure|error)",
        passed=r"ok\s+\S+\s+(?:\(cached\)|[\d.]+s)(?!.*no tests to run)|DONE [1-9]\d* tests(?:, \d+ skipped)? in ",
        failing_test=r" *--- FAIL: (\S+)",
        no_tests=r"(?:ok|\?)\s.*\[no test(?:s to run| files)\]|DONE 0 tests",
    ),
    Runner("build", "go build", failed=_GO_ERROR, compiles=True),
    Runner("lint", "go vet|staticcheck", failed=_GO_ERROR, compiles=True),
    Runner("lint", "golangci-lint run", failed=r"[1-9]\d* issues:$|\S+\.go:[\d:]+ .* \(\w+\)$", passed=r"0 issues\.$"),
    Runner("lint", r"gofmt(?!.* -w\b)(?: .*)? -l", failed=r"\S+\.go$", exit_code_tells=False),
    # Rust
    Runner(
        "test",
        r"cargo(?: \+\S+)? (?:test|nextest run)(?!.* --no-run)",
        failed=r"test result: FAILED|test .* \.\.\. FAILED$"
        r"|error: (?:test (?:run )?failed|could not compile|\d+ target)",
        passed=r"test result: ok\. [1-9]| +Summary .* [1-9]\d* passed(?!.*failed)",
        failing_test=r"test (.+) \.\.\. FAILED$|---- (.+) stdout ----$| +FAIL \[.*?\] (.+)",
        no_tests=r"test result: ok\. 0 passed",
    ),
    Runner("lint", r"cargo(?: \+\S+)? clippy", *_CARGO, compiles=True),
    Runner("lint", r"cargo(?: \+\S+)? fmt(?: .*)? --check", failed="Diff in "),
    Runner("types", r"cargo(?: \+\S+)? check", *_CARGO, compiles=True),
    Runner("build", r"cargo(?: \+\S+)? build", *_CARGO, compiles=True),
    # Java
    Runner(
        "test",
        rf"{_MAVEN_TESTS}(?: .*)? (?:test|verify)",
        failed=rf"{_MAVEN[0]}|\[ERROR\] (?:Tests run: |Failed to execute goal)",
        passed=rf"(?:\[\w+\] )?Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: \d+\n(?s:.*)^{_MAVEN[1]}",
        failing_test=r"\[ERROR\] (\S+) +(?:-- )?Time elapsed.*<<< (?:FAILURE|ERROR)!",
        no_tests=r"\[\w+\] (?:No tests to run|Tests are skipped|Tests run: 0,)",
    ),
    Runner("build", r"mvnw?(?: .*)? (?:compile|package|install|verify)", *_MAVEN, compiles=True),
    Runner(
        "test",
        r"gradlew?(?!.* -x test)(?: .*)? (?:\S*:)?(?:test|check)",
        failed=_GRADLE[0],
        passed=rf"(?:\A(?!(?s:.*):test NO-SOURCE)|> Task \S*:test$)(?s:.*)^{_GRADLE[1]}",
        failing_test=r"(\S+ > .+) FAILED$",
        no_tests=r"> Task \S*:test NO-SOURCE|.*No tests found for given includes",
    ),
    Runner("build", r"gradlew?(?: .*)? (?:\S*:)?(?:build|assemble|compile\w+)", *_GRADLE, compiles=True),
    # Others
    Runner("lint", "shellcheck", failed=r"In \S+ line \d+:$"),
)

TASKS = Runner(
    "test",
    _NEVER,
    failed=r'error: (?:script )?".*" exited with code|.* ELIFECYCLE |npm (?:ERR!|error) Lifecycle script'
    r"|error Command failed with exit code|g?make(?:\[\d+\])?: \*\*\* .*Error \d+$|error: Recipe .* failed"
    r"|task: Failed to run task|(?:mise )?ERROR task failed| *ERROR +run failed|Failed: +\S+#|Exited with code [1-9]",
    passed=r" *Tasks: +([1-9]\d*) successful, \1 total",
)
"""What package managers and task runners say of a script, whatever it runs."""
