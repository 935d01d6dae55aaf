"""Each harness reads our file with its own code, in an environment that holds nothing of ours."""

import json
import os
import subprocess

SWE_BENCH = """
import json, sys
from swebench.harness.utils import load_swebench_dataset, make_test_spec
tasks = load_swebench_dataset(sys.argv[1])
assert all(make_test_spec(task).FAIL_TO_PASS == task["FAIL_TO_PASS"] for task in tasks)
print(json.dumps([task["patch"] for task in tasks]))
"""
NEMO_GYM = """
import json, sys
from nemo_gym.base_resources_server import BaseVerifyResponse
rollouts = [BaseVerifyResponse.model_validate_json(line) for line in open(sys.argv[1], "rb")]
print(json.dumps([[rollout.reward, [item.type for item in rollout.response.output]] for rollout in rollouts]))
"""


def read(package, script, folder):
    """What the package's script makes of the file, and the file's rows."""
    file = folder / "data.train.jsonl"
    command = [os.environ["UV"], "run", "--no-project", "--isolated", "--with", package, "python", "-c", script, file]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"})
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout.splitlines()[-1]), list(map(json.loads, file.read_bytes().splitlines()))


def test_swe_bench_loads_the_tasks(swe_config, sediment, tmp_path):
    profile = ["--profile", "swe-bench-tasks-v1", "--consumer-config", swe_config]
    assert sediment("export", "table", "swe_bench_tasks", *profile, "--out", "out").code == 0
    patches, rows = read("swebench", SWE_BENCH, tmp_path / "out")
    assert patches == [row["patch"] for row in rows] != []


def test_nemo_gym_validates_the_rollouts(demo, sediment, tmp_path):
    assert (
        sediment("export", "table", "nemo_gym_rollouts", "--profile", "nemo-gym-rollouts-v1", "--out", "out").code == 0
    )
    rollouts, rows = read("nemo-gym", NEMO_GYM, tmp_path / "out")
    assert rollouts == [[row["reward"], [item["type"] for item in row["response"]["output"]]] for row in rows] != []
