import sys
from pathlib import Path

import pytest

from sediment_assets.engine.lakehouse.store import Store


@pytest.fixture(autouse=True)
def verify_cache(isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_VERIFY_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def repo(org):
    return org.repository("shop")


@pytest.fixture
def real_pytest(monkeypatch):
    """The pytest that runs these tests, so that nothing is downloaded."""
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(Path(pytest.__file__).parents[1]))
    options = '--disable-plugin-autoload --assert=plain --continue-on-collection-errors --junitxml="$JUNIT_XML"'
    return f'{sys.executable} -m pytest -q {options} "$@"'


def checks(**commands):
    """A test command in which each shell command is one test."""
    cases = (
        f"""echo '<testcase name="{name}">'; ({command}) >&2 || echo '<failure/>'; echo '</testcase>'"""
        for name, command in commands.items()
    )
    return f"""(echo '<testsuite>'; {"; ".join(cases)}; echo '</testsuite>') > "$JUNIT_XML\""""


def stored(table):
    return Store().facts().visible(table).sort("captured_at").collect().to_dicts()


def verdicts():
    """The latest verification of each commit."""
    return {row["commit_sha"]: row for row in stored("verifications")}
