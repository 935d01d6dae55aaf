"""A small project whose tests were really run, in the sandbox and with this environment's pytest."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from sediment_assets.cli import main
from sediment_assets.demo.organisation import Organisation
from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone
from tests.conftest import Lake

MODULE = "src/calc/__init__.py"
ADD = "def add(a, b):\n    return a + b\n"
DOUBLE = "\n\ndef double(number):\n    return number * 2\n"
TRIPLE = "\n\ndef triple(number):\n    return number * 3\n"
ASK = "Add a function double to calc. It returns twice its argument."
TEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=src {sys.executable} -m pytest -q --junitxml=$JUNIT_XML"


def tests_of(name, factor):
    return f"""import calc
import pytest

@pytest.mark.parametrize("number", [2, 5], ids=["a small one", "a >>>>> larger one"])
def test_{name}(number):
    assert calc.{name}(number) == number * {factor}
"""


tests_of.__test__ = False


def patch_of(repository, base, files):
    """The diff that writes these files at a commit, and deletes those given as None."""
    with TemporaryDirectory() as folder:
        copy = Repository(Path(folder, "copy"), repository.clock)
        copy.git("fetch", "--quiet", str(repository.path), "main")
        copy.git("switch", "--quiet", "--detach", base)
        return copy.git("diff", base, copy.commit(files))


def _history(org):
    calc = Repository(org.folder / "calc", lambda: org.now)
    add_test = "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
    calc.commit({MODULE: ADD, "tests/test_add.py": add_test, "pytest.ini": "[pytest]\n"}, "Start")
    org.wait(hours=1)
    (session := Transcript("doubling", str(calc.path), org.now)).user(ASK)
    session.edit(MODULE, ADD, ADD + DOUBLE)
    org.wait(minutes=5)
    calc.commit({MODULE: ADD + DOUBLE, "tests/test_double.py": tests_of("double", 2)}, "Double")
    org.wait(days=1)
    calc.commit({MODULE: ADD + DOUBLE + TRIPLE, "tests/test_triple.py": tests_of("triple", 3)}, "Add triple to calc")
    (file := org.folder / "doubling.jsonl").write_bytes(session.encode())
    return calc, file


@pytest.fixture(scope="session")
def calc_built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calc")
    (installed := folder / "lib/python3/site-packages/calc").mkdir(parents=True)
    (installed / "__init__.py").write_text(ADD + DOUBLE + TRIPLE)
    settings = {"SEDIMENT_LAKEHOUSE": str(folder / "lakehouse"), "SEDIMENT_VERIFY_CACHE": str(folder / "cache")}
    settings["SEDIMENT_SANDBOX_PATHS"] = f"{Path(pytest.__file__).parents[1]},{folder / 'lib'}"
    repository, transcript = _history(org := Organisation(folder / "org", "local"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SEDIMENT_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        import_clone(store := Store(), registration_of(Clone.at(repository.path)), find_files(str(transcript)))
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["verify", str(repository.path), "--commits=3", "--repeats=1", "--setup=", f"--test={TEST}"])
        org.add("tool_definitions", {"definitions_id": "none", "raw": {}})
        build = Lake(org, store).publish()
    double, triple = build.published("verified_tasks").sort("observed_at").to_dicts()
    return SimpleNamespace(
        repository=repository, build=build, settings=settings, double=double, triple=triple, installed=installed
    )


@pytest.fixture
def calc(calc_built, isolated, monkeypatch):
    for name, value in calc_built.settings.items():
        monkeypatch.setenv(name, value)
    return calc_built


@pytest.fixture
def folders(calc, sediment, tmp_path):
    assert sediment("export", "harbor", "--out", "harbor", "--json").json["rows"] == 2
    return {file.parent.name: file.parent for file in (tmp_path / "harbor").glob("train/*/task.toml")}


@pytest.fixture
def instances(calc, sediment, tmp_path):
    sediment("export", "rlvr", "--target", "swe-bench", "--profile", "swe-bench-tasks-v1", "--out", "swe")
    rows = map(json.loads, (tmp_path / "swe/data.train.jsonl").read_text().splitlines())
    return {row["instance_id"]: row for row in rows}
