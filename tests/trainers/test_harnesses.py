"""Each harness reads our file with its own code, in an environment that holds nothing of ours."""

import json
import os
import subprocess
import sys

from tests.sources.examples import brief, jsonl, rows
from tests.sources.test_any_format import claude_code
from tests.tasks.containers import container, reward_after

SWE_BENCH = """
import json, sys
from swebench.harness.utils import load_swebench_dataset, make_test_spec
tasks = load_swebench_dataset(sys.argv[1])
assert all(make_test_spec(task).FAIL_TO_PASS == task["FAIL_TO_PASS"] for task in tasks)
print(json.dumps([task["patch"] for task in tasks]))
"""
SWE_BENCH_SCRIPTS = """
import json, sys
from swebench.harness.utils import load_swebench_dataset, make_test_spec
specs = map(make_test_spec, load_swebench_dataset(sys.argv[1]))
print(json.dumps({spec.instance_id: spec.eval_script for spec in specs}))
"""
SWE_BENCH_REPORTS = """
import json, pathlib, sys
from swebench.harness.grading import get_eval_report, parse_test_exit_code
from swebench.harness.utils import load_swebench_dataset, make_test_spec
found = {}
for task in load_swebench_dataset(sys.argv[1]):
    for log in pathlib.Path(sys.argv[2]).glob(task["instance_id"] + ".*"):
        [report] = get_eval_report(make_test_spec(task), task | {"model_patch": ""}, log, False).values()
        found[log.name] = [report["resolved"], parse_test_exit_code(log.read_text())]
print(json.dumps(found))
"""
HARBOR = """
import json, pathlib, sys
from harbor.models.task.task import Task
folders = list(pathlib.Path(sys.argv[1]).iterdir())
assert all(map(Task.is_valid_dir, folders))
print(json.dumps({task.name: [task.instruction, task.config.environment.workdir] for task in map(Task, folders)}))
"""
ATIF = """
import json, pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
validator = TrajectoryValidator()
print(json.dumps([validator.validate(file) or validator.errors for file in pathlib.Path(sys.argv[1]).rglob("*.json")]))
"""
CLAUDE_CODE_TRIAL = """
import json, pathlib, sys
from harbor.agents.installed.claude_code import ClaudeCode
from harbor.models.agent.context import AgentContext
ClaudeCode(logs_dir=pathlib.Path(sys.argv[1])).populate_context_post_run(AgentContext())
print("null")
"""
NEMO_GYM = """
import json, sys
from nemo_gym.base_resources_server import BaseVerifyResponse
rollouts = [BaseVerifyResponse.model_validate_json(line) for line in open(sys.argv[1], "rb")]
print(json.dumps([[rollout.reward, [item.type for item in rollout.response.output]] for rollout in rollouts]))
"""


def printed(package, script, *args):
    command = [os.environ["UV"], "run", "--no-project", "--isolated", "--with", package, "python", "-c", script, *args]
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HARBOR_TELEMETRY": "off"}
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | quiet)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout.splitlines()[-1])


def read(package, script, folder):
    """What the package's script makes of the file, and the file's rows."""
    file = folder / "data.train.jsonl"
    return printed(package, script, file), list(map(json.loads, file.read_bytes().splitlines()))


def test_swe_bench_loads_the_tasks(swe_config, sediment, tmp_path):
    profile = ["--profile", "swe-bench-tasks-v1", "--consumer-config", swe_config]
    assert sediment("export", "table", "swe_bench_tasks", *profile, "--out", "out").code == 0
    patches, rows = read("swebench", SWE_BENCH, tmp_path / "out")
    assert patches == [row["patch"] for row in rows] != []


def test_swe_bench_resolves_a_verified_task_with_its_patch_alone(folders, instances, tmp_path):
    file, expected = tmp_path / "swe/data.train.jsonl", {}
    for name, script in printed("swebench", SWE_BENCH_SCRIPTS, file).items():
        with container(folders[name], sys.executable) as run:
            (run.logs / "eval.sh").write_text(script)
            for solved, command in enumerate(["true", "bash /solution/solve.sh"]):
                (tmp_path / f"{name}.{solved}").write_text(run(f"{command}; bash /logs/eval.sh").output)
                expected[f"{name}.{solved}"] = [bool(solved), 1 - solved]
    assert printed("swebench", SWE_BENCH_REPORTS, file, tmp_path) == expected
    assert len(expected) == 2 * len(instances) > 0


def test_harbor_loads_the_tasks_and_their_solutions_are_rewarded(calc, folders, tmp_path):
    stated = {task["task_id"]: [f"{task['statement']}\n", "/testbed"] for task in (calc.double, calc.triple)}
    assert printed("harbor", HARBOR, tmp_path / "harbor/train") == stated
    for task in folders.values():
        with container(task, sys.executable) as run:
            assert reward_after(run, "bash /solution/solve.sh") == 1


def test_harbor_validates_the_trajectories(demo, sediment, tmp_path):
    written = sediment("export", "atif", "--out", "out", "--json").json["rows"]
    assert printed("harbor", ATIF, tmp_path / "out") == [True] * written != []


def test_harbors_trajectory_of_claude_code_gives_the_calls_of_its_transcript(tmp_path):
    (folder := tmp_path / "agent/sessions/projects/-repo").mkdir(parents=True)
    (folder / "session.jsonl").write_bytes(transcript := jsonl(claude_code()))
    printed("harbor", CLAUDE_CODE_TRIAL, tmp_path / "agent")
    read = [
        (
            [brief(call["input_messages"] + call["output_messages"]) for call in rows(content)],
            [(each["call_id"], each["accepted"]) for each in rows(content, "developer_decisions")],
        )
        for content in (transcript, (tmp_path / "agent/trajectory.json").read_bytes())
    ]
    assert read[0] == read[1] != ([], [])


def test_nemo_gym_validates_the_rollouts(demo, sediment, tmp_path):
    assert (
        sediment("export", "table", "nemo_gym_rollouts", "--profile", "nemo-gym-rollouts-v1", "--out", "out").code == 0
    )
    rollouts, rows = read("nemo-gym", NEMO_GYM, tmp_path / "out")
    assert rollouts == [[row["reward"], [item["type"] for item in row["response"]["output"]]] for row in rows] != []
