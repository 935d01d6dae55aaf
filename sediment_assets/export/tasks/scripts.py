"""The scripts that judge a task in a container, and a task as the harness of SWE-bench reads it."""

import inspect
import re
from functools import cache

from sediment_assets.export.profiles.config import MARKERS
from sediment_assets.export.tasks import judge
from sediment_assets.shapes.codec import Row
from sediment_assets.tables.git import roles
from sediment_assets.verify import reports
from sediment_assets.verify.environments import WORK

PYTHON = "python3 -I -S -X utf8"
"""It imports nothing from the work tree or from installed packages."""


@cache
def _judge_source() -> str:
    return re.sub(r"(?m)^from sediment_assets\..*\n", "", "\n".join(map(inspect.getsource, (roles, reports, judge))))


def judge_program(task: Row, **tests_from: str) -> str:
    """`tests_from` is an `archive` of the commit's tests, or the `test_patch` that makes them of the base's."""
    given = task["recipe"] | tests_from | {"tests": [*task["FAIL_TO_PASS"], *task["PASS_TO_PASS"]]}
    literal = ascii(given).replace(">>", r">\x3e")  # the harness looks for its markers in the script too
    return f"{_judge_source()}\n\njudge({literal})\n"


def image_of(task_id: str) -> str:
    return f"sediment-task:{task_id}"


def swe_bench_instance(task: Row) -> Row:
    """The harness takes the status of the command before the last marker, so nothing may come between them."""
    start, end = MARKERS
    program = judge_program(task, test_patch=task["test_patch"])
    script = f"""#!/bin/bash
set +x
cd {WORK}
echo '{start}'
{PYTHON} - <<'END_OF_JUDGE'; status=$?; (exit $status)
{program}END_OF_JUDGE
echo '{end}'
exit $status
"""
    copied = ("instance_id", "repo", "base_commit", "problem_statement", "patch", "test_patch")
    return {name: task[name] for name in (*copied, "FAIL_TO_PASS", "PASS_TO_PASS")} | {
        "hints_text": "",
        "created_at": task["observed_at"].isoformat(),
        "version": "",
        "environment_setup_commit": task["base_commit"],
        "image": image_of(task["instance_id"]),
        "eval_script": script,
        "log_parser": "parse_log_jest_json",  # it reads `[PASSED] id`, where an id may hold spaces
        "eval_type": "pass_and_fail",
    }
