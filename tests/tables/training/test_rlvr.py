import pytest
import yaml

from sediment_assets.demo.organisation import said
from sediment_assets.frames import tally


@pytest.fixture
def shas(request, org, monkeypatch, tmp_path):
    """Session `a` passes in the end, `b` fails, `c` commits nothing, and `nan` cannot be written as strict JSON."""
    (file := tmp_path / "verifiers.toml").write_text('[repos."Acme/API"]\nverification_command = "make test"')
    monkeypatch.setenv("SEDIMENT_VERIFIER_COMMANDS_FILE", str(file))
    request.getfixturevalue("upstream")  # the lakehouse reads its settings when it is opened
    api = org.repository("api")
    made = [api.head]
    for session in "abc":
        org.call(session, [said("system", "rules"), said("user", f"task {session}")], said("assistant", "ok"))
    org.call("a", [said("user", "afresh")], said("assistant", "ok"))
    unwritable = {"type": "tool_call", "id": "t", "name": "f", "arguments": {"x": float("nan")}}
    org.call("nan", [], {"role": "assistant", "parts": [unwritable]})
    for session, result in [("a", "failed"), ("b", "failed"), ("a", "passed"), ("a", "cancelled")]:
        made.append(api.commit({f"{len(made)}.py": session}))
        api.push(session)
        api.ci(result)
    return made


def test_a_task_spans_from_before_the_first_commit_to_the_last_verdict(shas, lake):
    build = lake.build()
    first, second = lake.shown("rlvr_tasks", build)
    assert (first["instance_id"], first["base_commit"]) == (f"acme-a-{shas[1][:7]}", shas[0])
    assert (first["ci_resolution"]["commit_sha"], first["problem_statement"]) == (shas[3], "task a")
    assert first["reference_patch"].count("diff --git") == 3
    assert first["verification"] == {"verification_command": "make test"}
    assert second["reward_source"] == "resolved_ci_fail"
    assert tally(build.skips("swe_bench_tasks")) == {"failed_reference_patch": 1, "no_attributed_commit": 2}


def test_every_segment_gets_its_sessions_reward(shas, lake):
    build = lake.build()
    rewards = {
        row["metadata"]["instance_id"]: row.get("reward", "absent") for row in lake.shown("nemo_gym_rollouts", build)
    }
    assert rewards == {"acme-a-seg0": 1.0, "acme-a-seg1": 1.0, "acme-b-seg0": 0.0, "acme-c-seg0": "absent"}
    assert tally(build.skips("rlvr_rollouts")) == {"non_finite_number": 1}


def test_an_export_replaces_all_of_its_earlier_files(shas, lake, sediment, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_OPENENV_IMAGE", " image:1 ")
    lake.publish()
    (out := tmp_path / "out").mkdir()
    (out / "mine.txt").write_text("mine")
    assert sediment("export", "rlvr", "--target", "sediment", "--out", out, "--json").json["rows"] == 6
    [environment] = yaml.safe_load((out / "environment.yaml").read_text())["environments"]
    assert environment["frameworks"] == {"openenv": {"image": "image:1"}}
    assert environment["runtime_reference"]["workflow_path"] == ".github/workflows/tests.yml"
    assert {path.name for path in out.glob("tasks*")} == {"tasks.train.jsonl"}
    sediment("export", "rlvr", "--target", "nemo-gym", "--out", out)
    assert {path.name for path in out.iterdir()} == {"rollouts.train.jsonl", "card-rlvr.md", "mine.txt"}
