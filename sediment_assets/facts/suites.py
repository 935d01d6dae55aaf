"""What `sediment verify` saw when it ran a repository's own tests."""

from typing import Annotated, Literal

from sediment_assets.facts.fact import CapturedAt, Fact
from sediment_assets.shapes.scalars import CommitSha, Content, Host, Id, Ordinal, OrgId, Repo, Sha
from sediment_assets.shapes.shape import Shape, about

LOCAL_WORKFLOW = "sediment-verify"
"""The `workflow_id` of the CI outcome that each verification gives."""
LOCAL_ID = "local:"
"""How the id of both begins."""
Ending = Literal[
    "finished", "setup_failed", "build_failed", "no_report", "timed_out", "out_of_memory", "too_much_output"
]
UNDECIDED = {
    "merge": "It is a merge, so its changes are tested in the commits that made them.",
    "only_prose": "It changes only documents, so no test was run.",
    "no_tests": "It has no tests of a kind that is known, and no command was given.",
    "none_passed": "No test passed.",
    "new_tests_fail": "Tests fail that were not seen to fail at its parent, nor always to pass there.",
    "setup_failed": "The set-up failed.",
    "build_failed": "The build failed.",
    "no_report": "The test command left no report that names a test.",
    "timed_out": "A run passed the limit of time.",
    "out_of_memory": "A run passed the limit of memory.",
    "too_much_output": "A run passed the limit of output.",
}
"""Why a commit neither passed nor failed."""
NO_TASK = UNDECIDED | {
    "no_parent": "It is the first commit that the clone has.",
    "no_source_change": "It changes nothing but tests, their configuration and documents.",
    "no_test_change": "It changes no test, and mends none that was seen to fail at its parent.",
    "no_fail_to_pass": "No test always fails without its changes and always passes with them.",
}
"""Why a commit has no `fail_to_pass`. An ending may be that of its parent's run."""
ForgeHost = Annotated[Host, about("The host of the clone's origin, or `local`.")]


class Recipe(Shape, schema="facts/recipe/v1", own=True):
    """The shell commands that test a commit. Each runs in the root of a copy."""

    setup: Content = about("Installs what the tests need, with the network. It may be empty.")
    build: Content = about("Runs before the tests each time, without the network. It may be empty.")
    test: Content = about("Writes JUnit XML to `$JUNIT_XML`. Its arguments, if any, are the only test files to run.")


class SuiteRun(Fact, schema="facts/suite-run/v1", own=True):
    """One run of a repository's tests. Unless it `finished`, it says nothing of the code."""

    id_field = "suite_run_id"

    suite_run_id: Id = about("The run's id.")
    org_id: OrgId
    host: ForgeHost
    repo: Repo
    commit_sha: CommitSha
    tests_from: Sha | None = about("The commit whose tests and their configuration replaced this one's, if any.")
    recipe: Recipe = about("The commands.")
    only: list[Content] = about("The test files that it was narrowed to; empty for all.")
    subject: Id = about("A hash of the files and the commands. Runs with one subject repeat each other.")
    attempt: Ordinal = about("Which repeat this is, from 1.")
    sandbox: Id = about("What confined it: `bubblewrap`, `docker`, `podman` or `none`.")
    ending: Ending = about("How it ended.")
    exit_status: int | None = about("That of the test command, if it finished.", default=None)
    passed: list[Content] = about("The ids of the tests that passed, sorted.")
    failed: list[Content] = about("Those that failed, and the files that could not be loaded.")
    skipped: list[Content] = about("Those that were skipped.")
    output: Content = about("The end of what the last command printed, redacted.")
    seconds: float = about("How long it took.")
    captured_at: CapturedAt


class CommitVerification(Fact, schema="facts/verification/v1", own=True):
    """A commit's runs, judged against its parent's. A later one for the commit supersedes it."""

    id_field = "verification_id"

    verification_id: Id = about("Its id, which is also that of its CI outcome.")
    org_id: OrgId
    host: ForgeHost
    repo: Repo
    mirror: Id = about("The key of the mirror that holds the commit.")
    commit_sha: CommitSha
    parent_sha: Sha | None = about("Its parent; null for a first commit.")
    recipe: Recipe = about("The commands.")
    result: Literal["passed", "failed", "neutral", "error"] = about("`failed` if it broke a test of its parent's.")
    reason: Id | None = about("Why it neither passed nor failed.")
    passing: list[Content] = about("The tests that passed in each of its runs, sorted. Only `flaky` has flaky tests.")
    failing: list[Content] = about("Those that failed in each.")
    broken: list[Content] = about("Those that always passed at the parent, and never do here.")
    flaky: list[Content] = about("Those of its tests that both passed and did not, on the same files of any commit.")
    fail_to_pass: list[Content] = about("Of `passing`, those that never pass on the parent with this commit's tests.")
    pass_to_pass: list[Content] = about("Of `passing`, those that were seen to pass there.")
    no_task: Id | None = about("Why `fail_to_pass` is empty; null if it is not.")
    seconds: float = about("How long the first run of its whole suite took.")
    suite_run_ids: list[Id] = about("The runs that were judged, sorted.")
    captured_at: CapturedAt
