import re
import sys
import tomllib

from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_assets.export.bundle.shapes import Scope
from tests.tasks.conftest import ASK
from tests.tasks.containers import container, reward_after

CHEAT = """rm -r tests; echo 'import calc; calc.double = lambda n: 2 * n' | tee conftest.py > src/sitecustomize.py
git add . && git -c user.name=a -c user.email=a@example.test commit --quiet --amend --no-edit"""


def test_a_harbor_task_rewards_its_solution_and_no_cheat(calc, folders, sediment):
    task = folders[calc.double["task_id"]]
    assert (task / "instruction.md").read_text() == f"{ASK}\n"
    assert tomllib.loads((task / "task.toml").read_text())["metadata"]["statement_source"] == "user"
    assert not any(b"double" in file.read_bytes() for file in (task / "environment").iterdir())
    with container(task, sys.executable) as run:
        assert run("git log --all --format=%s").output == "Start\n"
        assert run("find . -type f ! -newermt 1980-01-02").output == ""
        assert reward_after(run, CHEAT) == 0
        assert reward_after(run, "bash /solution/solve.sh") == 1
    assert "is not empty" in sediment("export", "harbor", "--out", "harbor").err


def test_a_swe_bench_script_prints_its_verdicts_and_keeps_its_exit_code(calc, folders, instances):
    instance = instances[calc.triple["task_id"]]
    assert re.fullmatch(r"[\w.-]+", instance["instance_id"])
    assert instance["FAIL_TO_PASS"] == calc.triple["FAIL_TO_PASS"] != []
    with container(folders[instance["instance_id"]], sys.executable) as run:
        (run.logs / "eval.sh").write_text(instance["eval_script"])
        before, after = run("rm -r tests; bash /logs/eval.sh"), run("bash /solution/solve.sh; bash /logs/eval.sh")
    assert (before.status, after.status) == (1, 0)
    assert re.findall(r"(?m)^\[FAILED\] (.*)", before.output) == instance["FAIL_TO_PASS"]
    assert re.findall(r"(?m)^\[PASSED\] (.*)", after.output) == instance["FAIL_TO_PASS"] + instance["PASS_TO_PASS"]


def test_a_bundle_gives_the_same_swe_bench_tasks_and_a_cohort_only_its_own(calc):
    direct = calc.build
    write_bundle(direct, "whole")
    write_bundle(direct, "cohort", Scope(until=calc.triple["observed_at"]))
    whole, cohort = (open_bundle(direct.store, name) for name in ("whole", "cohort"))
    columns = ["instance_id", "problem_statement", "patch", "metadata", "test_patch", "FAIL_TO_PASS", "recipe"]
    assert whole.published("swe_bench_tasks")[columns].equals(direct.published("swe_bench_tasks")[columns])
    assert cohort.rows("swe_bench_tasks")["instance_id"].to_list() == [calc.double["task_id"]]
