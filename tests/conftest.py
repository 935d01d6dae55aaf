"""Fixtures that every test may use: a synthetic organisation, and a lakehouse to put it in."""

import json
import os
from dataclasses import dataclass
from functools import partial
from itertools import chain

import pytest
from hypothesis import settings

from sediment_assets.cli import main
from sediment_assets.demo.organisation import Organisation
from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import STEPS
from sediment_assets.engine.checks import faults_in
from sediment_assets.engine.lakehouse.policies import activate, find_policy
from sediment_assets.engine.lakehouse.store import DEMO_ORG_ID, LOCAL_REMOTES, Store
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import save_snapshot, take_snapshot
from sediment_assets.engine.table import parameters
from sediment_assets.engine.threads import in_pairs
from sediment_assets.explain.show import table_lines
from sediment_assets.ingest.files import ingest
from sediment_assets.policy.policy import UPSTREAM, Policy

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
LIGHT_FIXTURES = {"isolated", "dagster_home", "tmp_path", "tmp_path_factory", "monkeypatch", "request", "caplog"}


def pytest_itemcollected(item):
    """`make quick` runs the pure tests: those that ask for no lakehouse, repository or command."""
    given = item.callspec.params if hasattr(item, "callspec") else ()
    if LIGHT_FIXTURES.union(given).issuperset(item.fixturenames) and "varied" not in given:
        item.add_marker("pure")


@pytest.fixture(scope="session")
def dagster_home(tmp_path_factory):
    return tmp_path_factory.mktemp("dagster")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, dagster_home):
    """No test sees the machine's settings. They share one Dagster instance, which is slow to create."""
    for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "AWS_", "GIT_CONFIG_"))]:
        monkeypatch.delenv(name)
    for name in ["GEMINI_CLI_HOME", "COPILOT_HOME", "XDG_DATA_HOME", "OPENCODE_DB", "PI_CODING_AGENT_DIR"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", str(tmp_path / "lakehouse"))
    monkeypatch.setenv("SEDIMENT_ALLOWED_CLONE_HOSTS", "[]")
    monkeypatch.setenv("DAGSTER_HOME", str(dagster_home))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_pieces(monkeypatch):
    """A few rows are stored, indexed and summed up as millions would be."""
    for module in ("delta", "lookup", "tidying"):
        monkeypatch.setattr(f"sediment_resources.{module}.GROUP_ROWS", 4)
    monkeypatch.setattr("sediment_resources.index.WORTH_ROWS", 6)
    monkeypatch.setattr("sediment_assets.engine.lakehouse.summaries.KEPT_FROM_ROWS", 6)
    monkeypatch.setattr("sediment_assets.engine.lakehouse.summaries.ROWS_AT_ONCE", 32)


@pytest.fixture
def org(tmp_path):
    return Organisation(tmp_path / "org", "acme")


class Lake:
    """The test's lakehouse, fed from its organisation."""

    def __init__(self, org, store):
        self.org, self.store = org, store

    def ingest(self):
        self.store.objects.put_json(LOCAL_REMOTES, self.org.local_remotes)
        return ingest(self.store, [str(self.org.write())])

    def build(self, policy=None):
        """Ingest and take a snapshot. Steps run when their rows are asked for, and without Dagster."""
        self.ingest()
        return Build(self.store, take_snapshot(self.store, find_policy(self.store, policy), refresh=True))

    def publish(self, policy=None):
        """Also write every table, so that commands find the build up to date."""
        build = self.build(policy)
        save_snapshot(self.store, build.snapshot)
        finish(build)
        return build

    def shown(self, table, build=None):
        """A table's rows, as `sediment show --json` gives them."""
        return [json.loads(line) for line in table_lines(self.store, table, lambda: build or self.build(), None)[1]]


LAST_CHECK = {"shown_contents", "shared_contents", "eval_leaks"}
"""The steps that compare the training tables once they are made."""


def inputs_of(build, table):
    """What the build gives a table's function, by parameter."""
    return {name: build.provider(table)(name, kind) for name, kind in parameters(table.function).items()}


def run_checks(build):
    """The faults of each check in every table, by the check's name."""
    found = {}
    for check, faults in chain.from_iterable(in_pairs(partial(faults_in, build), STEPS.values())):
        found.setdefault(check.name, []).extend(faults)
    return found


@pytest.fixture
def lake(org):
    return Lake(org, Store())


@pytest.fixture
def upstream(lake):
    """For tests of Sediment 0.6.1's rules: its policy is the active one."""
    activate(lake.store, Policy.shipped(UPSTREAM))


@pytest.fixture
def demo_lakehouse(isolated):
    """The test's lakehouse is marked as the demo's, and the test fails if anything is stored in it."""
    (store := Store()).claim(DEMO_ORG_ID)
    store.objects.put_json(LOCAL_REMOTES, {})
    yield
    assert not [key for key in store.objects.keys("facts") if key.endswith(".parquet")]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def sediment(capsys):
    """Run the command in this process."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        return Ran(ended.value.code, *capsys.readouterr())

    return run
