import sys
from pathlib import Path

import pytest

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.suites import Recipe
from sediment_assets.verify.bench import Bench
from sediment_resources.mirror.command import Git
from sediment_resources.sandbox.kinds import find_sandbox
from sediment_resources.settings import Settings


@pytest.fixture(autouse=True)
def verify_cache(isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_VERIFY_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def repo(org):
    return org.repository("shop")


@pytest.fixture
def run(repo, tmp_path):
    """Run commands on a commit in the sandbox, with no lakehouse."""

    def run(test, setup="", build="", commit="HEAD"):
        bench = Bench(Git(repo.path / ".git"), find_sandbox(Settings()), tmp_path / "cache")
        return bench.run(commit, Recipe(setup=setup, build=build, test=test))

    return run


@pytest.fixture
def real_pytest(monkeypatch):
    """The pytest that runs these tests, so that nothing is downloaded."""
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(Path(pytest.__file__).parents[1]))
    options = '--disable-plugin-autoload --assert=plain --junitxml="$JUNIT_XML"'
    return f'{sys.executable} -m pytest -q {options} "$@"'


def checks(**commands):
    """A test command in which each shell command is one test."""
    cases = (
        f"""echo '<testcase name="{name}">'; ({command}) >&2 || echo '<failure/>'; echo '</testcase>'"""
        for name, command in commands.items()
    )
    return f"""(echo '<testsuite>'; {"; ".join(cases)}; echo '</testsuite>') > "$JUNIT_XML\""""


def passed(outcome):
    assert outcome.ending == "finished", outcome.output
    return sorted(test for test, verdict in outcome.tests.items() if verdict == "passed")


def stored(table):
    return Store().facts().visible(table).sort("captured_at").collect().to_dicts()


def verdicts():
    """The latest verification of each commit."""
    return {row["commit_sha"]: row for row in stored("verifications")}
