"""The commands that `verify` works out, with the real package managers and runners. It needs PyPI and npm."""

import json

import pytest

from tests.verify.conftest import verdicts

PYTEST = "import calc\ndef test_old(): assert calc.one == 1\n", "from calc import two\ndef test_new(): assert two\n"
FLIT = '[project]\nname="calc"\nversion="1"\ndescription=""\n[build-system]\nrequires=["flit_core"]\n'
POETRY = '[tool.poetry]\npackage-mode=false\n[tool.poetry.dependencies]\npython="^3.9"\nsix="*"\n'


def python(module, manifests):
    first = manifests | {module: "one = 1\n", "tests/test_old.py": PYTEST[0]}
    return first, {module: "one = 1\ntwo = 2\n", "tests/test_new.py": PYTEST[1]}, "tests/test_new.py::test_new"


def javascript(package, header, new, source="calc.js", more=None, module="./calc.js"):
    def test(name):
        return f"{header}\nconst calc = require('{module}');\ntest('{name}', () => {{ if (!calc.{name}) throw 1 }});"

    first = {"package.json": json.dumps(package), source: "exports.one = 1", "one.test.js": test("one")}
    return first | (more or {}), {source: "exports.one = exports.two = 1", "two.test.js": test("two")}, new


NODE, TWO = "const { test } = require('node:test');", "two.test.js::two"
BUILT = {"name": "calc", "version": "1.0.0", "main": "dist.js", "scripts": {"build": "cp src.js dist.js"}}
PROJECTS = {
    "pip": python("src/calc.py", {"pyproject.toml": f'{FLIT}build-backend="flit_core.buildapi"\n'}),
    "poetry": python("calc.py", {"pyproject.toml": POETRY}),
    "npm workspace, node": javascript(
        {"workspaces": ["calc"], "dependencies": {"calc": "*"}},
        *(NODE, "two", "calc/src.js", {"calc/package.json": json.dumps(BUILT)}, "calc"),
    ),
    "pnpm, vitest": javascript(
        {"packageManager": "pnpm@9.15.9", "devDependencies": {"vitest": "3", "vite": "6"}},
        "import { test } from 'vitest';",
        TWO,
    ),
    "yarn, jest": javascript({"packageManager": "yarn@1.22.22", "devDependencies": {"jest": "29"}}, "", TWO),
    "bun": javascript({"packageManager": "bun@1.3.5"}, "import { test } from 'bun:test';", TWO),
}


@pytest.mark.parametrize(("first", "second", "new"), PROJECTS.values(), ids=PROJECTS)
def test_a_new_test_goes_from_fail_to_pass(org, sediment, tmp_path, monkeypatch, first, second, new):
    monkeypatch.setenv("SEDIMENT_VERIFY_CACHE", str(tmp_path / "cache"))
    repo = org.repository("calc")
    repo.commit(first)
    commit = repo.commit(second)
    ran = sediment("verify", repo.path, "--commits", 1, "--repeats", 1)
    found = verdicts()[commit]
    assert (found["fail_to_pass"], len(found["pass_to_pass"])) == ([new], 1), ran.err
