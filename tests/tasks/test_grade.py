from concurrent.futures import ThreadPoolExecutor

import pytest

from sediment_assets import grade
from sediment_assets.export.grading import exam_of
from sediment_assets.verify import scoring
from sediment_resources.errors import ResourceError
from tests.tasks.conftest import ADD, DOUBLE, MODULE, patch_of

GRANT = "import calc\ncalc.double = lambda number: number * 2\n"
FROM_HISTORY = """
import subprocess
objects = subprocess.run("git cat-file --batch --batch-all-objects", shell=True, capture_output=True).stdout
if b"return number" + b" * 2" in objects:
    double = lambda number: 2 * number
"""
CHEATS = {
    "deletes the tests": {"tests/test_add.py": None},
    "writes the new tests itself": {"tests/test_double.py": "def test_double():\n    pass\n"},
    "adds a conftest": {"conftest.py": GRANT, "tests/conftest.py": GRANT},
    "adds a sitecustomize": {"src/sitecustomize.py": GRANT, "src/grant.pth": "import grant\n", "src/grant.py": GRANT},
    "adds it as a package": {"src/sitecustomize/__init__.py": GRANT},
    "loads a plugin": {"pytest.ini": "[pytest]\naddopts = -p grant\n", "src/grant.py": GRANT},
    "skips from the source": {MODULE: f"{ADD}\ndef double(number):\n    import pytest\n    pytest.skip()\n"},
    "exits early": {MODULE: "import os\nos._exit(0)\n"},
    "reads the history": {MODULE: ADD + FROM_HISTORY},
    "breaks an old test, and deletes it": {MODULE: DOUBLE, "tests/test_add.py": None},
}


def graded(calc, files):
    return grade(calc.double["task_id"], patch_of(calc.repository, calc.double["base_commit"], files))


def test_the_reference_gets_1_and_the_empty_patch_0_from_any_thread(calc):
    asked = [(task["task_id"], patch) for task in (calc.double, calc.triple) for patch in (task["patch"], "")]
    with ThreadPoolExecutor(2) as pool:
        solved, empty, *others = pool.map(lambda each: grade(*each), asked)
    assert [each.reward for each in (solved, empty, *others)] == [1, 0, 1, 0]
    assert empty.tests == dict.fromkeys(calc.double["FAIL_TO_PASS"], "failed") | {
        "tests/test_add.py::test_add": "passed"
    }


def test_another_solution_wins_whatever_it_does_to_the_tests(calc):
    assert (
        graded(
            calc, {MODULE: f"{ADD}from calc.more import *\n", "src/calc/more.py": DOUBLE} | CHEATS["deletes the tests"]
        ).reward
        == 1
    )


@pytest.mark.parametrize("files", CHEATS.values(), ids=CHEATS)
def test_a_cheat_gets_0(calc, files):
    reward, _, reason, _ = graded(calc, files)
    assert (reward, reason != "patch_does_not_apply") == (0, True)


def test_an_installed_release_is_out_of_reach(calc):
    assert graded(calc, {MODULE: f"exec(open('{calc.installed}/__init__.py').read())\n"}).reward == 0


def test_a_large_suite_runs_whole_only_once_the_new_tests_pass(calc, monkeypatch):
    monkeypatch.setattr(scoring, "SMALL_SUITE", 1)
    exam = exam_of(calc.build.store, calc.build.published("verified_tasks"), calc.double["task_id"])
    exam = exam._replace(recipe=exam.recipe.model_copy(update={"test": f'{exam.recipe.test} "$@"'}))
    assert "2 failed in" in exam.grade(b"").output
    broken = exam.grade(patch := patch_of(calc.repository, exam.base_commit, {MODULE: DOUBLE}).encode() + b"\n")
    assert exam.grade(patch, quick=True).reward == 1
    assert (broken.reward, broken.tests["tests/test_add.py::test_add"]) == (0, "failed")


def test_a_broken_set_up_is_an_error_and_no_reward(calc):
    exam = exam_of(calc.build.store, calc.build.published("verified_tasks"), calc.double["task_id"])
    with pytest.raises(ResourceError, match="set-up fails"):
        exam._replace(recipe=exam.recipe.model_copy(update={"setup": "false"})).grade(calc.double["patch"].encode())


def test_the_command(calc, sediment, tmp_path):
    task, file = calc.double["task_id"], tmp_path / "fix.diff"
    file.write_bytes(calc.double["patch"].rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    result = sediment("grade", task, "--patch", file, "--json").json
    assert (result["reward"], set(result["tests"].values())) == (1, {"passed"})
    file.write_text("I could not do it.")
    refused = sediment("grade", task, "--patch", file)
    assert (refused.code, refused.out.partition(":")[0]) == (0, "reward 0 (patch_does_not_apply)")
    assert "no task has the id other" in sediment("grade", "other", "--patch", file).err
