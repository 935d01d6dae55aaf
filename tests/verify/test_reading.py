"""What is read off paths, manifests and reports."""

import json

import pytest

from sediment_assets.tables.git.roles import role_of
from sediment_assets.verify.recipes import Given, Project, recipe_of
from sediment_assets.verify.reports import read_report

ROLES = {
    "test": ["tests/data/a.json", "src/a.test.ts", "pkg/a_test.go", "a/conftest.py", "testing/b.py"],
    "config": ["pyproject.toml", "packages/a/package.json", "requirements/dev.txt", "vitest.config.ts", "pytest.py"],
    "prose": ["README.md", "docs/a.rst", ".github/workflows/ci.yml"],
    "source": ["src/click/testing.py", "src/numpy/testing/a.py", "contest.py", "latest/a.js"],
}
PY, JS = {"tests/test_a.py": ""}, {"a.test.js": ""}
LIBRARY = {"name": "lib", "main": "./dist/index.js", "scripts": {"build": "tsc"}}


@pytest.mark.parametrize(("role", "paths"), ROLES.items())
def test_roles(role, paths):
    assert {path: role_of(path) for path in paths} == dict.fromkeys(paths, role)


def recipe(files, **given):
    texts = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
    return recipe_of(Project(texts, lambda path: texts[path].encode()), Given(**given))


@pytest.mark.parametrize(
    ("files", "setup", "test"),
    [
        (PY | {"uv.lock": "", "pyproject.toml": "[dependency-groups]\ndev=[]\ntests=[]"}, "--group tests &&", "pytest"),
        (PY | {"pyproject.toml": "\ufeff[tool.poetry]\r\n"}, "poetry install", "pytest"),
        (PY | {"pyproject.toml": "[broken", "requirements-dev.txt": ""}, "-r requirements-dev.txt", "pytest"),
        (PY | {"setup.py": "", "src/a.py": ""}, " -e ", "PYTHONPATH=src"),
        (JS | {"package.json": {"devDependencies": {"vitest": "3"}}, "package-lock.json": ""}, "npm ci", "vitest"),
        (JS | {"package.json": {"devDependencies": {"jest": "29"}}, "yarn.lock": ""}, "yarn install", "bin/jest"),
        (JS | {"package.json": {"packageManager": "bun@1.3.5"}}, "bun@1.3.5", "bun test"),
        (JS, "", "node --test"),
    ],
)
def test_commands_follow_from_the_manifests(files, setup, test):
    found = recipe(files)
    assert setup in found.setup
    assert test in found.test


def test_a_workspace_builds_what_is_imported_in_order_of_need():
    packages = {
        "package.json": {"workspaces": ["*"]},
        "app/package.json": LIBRARY | {"name": "app", "dependencies": {"lib": "*", "plain": "*"}},
        "lib/package.json": LIBRARY | {"dependencies": {"util": "*"}},
        "plain/package.json": LIBRARY | {"name": "plain", "main": "index.js"},
        "util/package.json": LIBRARY | {"name": "util"},
    }
    build = recipe(JS | packages | {"plain/index.js": ""}).build
    assert build == "(cd ./util/ && npm run build) && (cd ./lib/ && npm run build)"


def test_the_users_commands_replace_those_that_were_worked_out():
    assert recipe(PY, setup="make deps", test="make test").model_dump() == {
        "setup": "make deps",
        "build": "",
        "test": "make test",
    }
    assert recipe({"main.go": ""}) is None


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ('<testcase classname="tests.test_a.A.B" name="t[x.y]"/>', {"tests/test_a.py::A::B::t[x.y]": "passed"}),
        ('<testcase classname="test_a" name="t"><skipped/></testcase>', {"tests/test_a.py::t": "skipped"}),
        ('<testcase classname="" name="tests.test_a"><error/></testcase>', {"tests/test_a.py": "failed"}),
        ('<testcase classname="a.test.js" name="sum &gt; adds"/>', {"a.test.js::sum > adds": "passed"}),
        ('<testcase classname="a.test.js" name=" adds"/>', {"a.test.js::adds": "passed"}),
        ('<testsuite name="sum"><testcase classname="test" name="adds"/></testsuite>', {"sum > adds": "passed"}),
        ('<testcase name="/testbed/a.test.js"><failure/></testcase>', {"a.test.js": "failed"}),
        ('<testcase name="twice"><failure/></testcase><testcase name="twice"/>', {"twice": "failed"}),
    ],
)
def test_ids_and_verdicts(cases, expected):
    assert read_report(f"<testsuites>{cases}</testsuites>".encode(), PY | JS, "/testbed") == expected
