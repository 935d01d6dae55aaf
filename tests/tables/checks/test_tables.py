"""From transcripts to check_runs, repairs and sft_repairs."""

import json

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest.files import ingest
from sediment_assets.policy.policy import Policy
from tests.sources.examples import Rollout, patch

RED, GREEN = "FAILED tests/test_a.py::test_sum - assert 1\n1 failed in 0.1s", "1 passed in 0.1s"
TEST = "def test_sum():\n    assert total() == 2\n"


def test_a_repair_is_taught_from_the_last_failure_to_the_pass(desk, made):
    session = desk.session
    session.run("pytest", RED, 1)
    desk.write("a.py", "first")
    failed = session.run("pytest -q 2>&1 | tail -5", RED)
    desk.write("b.py", "second")
    passed = session.run(f"cd {session.cwd} && pytest -v", GREEN)
    session.assistant("It passes.")
    session.assistant(session.tool("Bash", command="mypy ."))
    runs, skips = made("check_runs", build := desk.imported())
    assert [(run["verdict"], run["basis"], run["failing_tests"]) for run in runs] == [
        ("failed", "exit_code", ["tests/test_a.py::test_sum"]),
        ("failed", "summary", ["tests/test_a.py::test_sum"]),
        ("passed", "exit_code", []),
    ]
    assert (runs[1]["command"], runs[1]["check"], skips) == (failed["input"]["command"], "pytest", {"no_result": 1})
    [repair], _ = made("repairs", build)
    assert (repair["failed_tool_call_id"], repair["passed_tool_call_id"]) == (failed["id"], passed["id"])
    assert (repair["file_paths"], repair["flags"]) == ([f"{session.cwd}/b.py"], [])
    [row], _ = made("sft_repairs", build)
    assert row["prompt"][-1]["tool_call_id"] == failed["id"]
    assert [message["role"] for message in row["completion"]] == ["assistant", "tool", "assistant"]
    assert row["completion"][-1]["tool_calls"][0]["id"] == passed["id"]
    assert len(made("sft_trajectories", build)[0]) == 1
    assert made("check_runs", desk.imported(policy="sediment-0.6.1")) == ([], {})


def fix(session):
    session.edit("a.py", "x = 1", "x = 2")


def misfit(session):
    session.assistant(tool := session.tool("Edit", file_path="a.py", old_string="x", new_string="y"))
    session.result(tool, "<tool_use_error>String to replace not found in file.</tool_use_error>", error=True)


BETWEEN = {
    "mended": ([fix], [], None),
    "added_a_test": ([lambda s: s.edit("tests/test_a.py", "", TEST + TEST.replace("sum", "more"))], [], None),
    "nothing": ([], None, "no_edit"),
    "misfit": ([misfit], None, "no_edit"),
    "prose": ([lambda s: s.edit("README.md", "a", "b")], None, "no_edit"),
    "installed": ([fix, lambda s: s.run("pip install six")], None, "other_cause"),
    "stashed": ([fix, lambda s: s.run("git stash")], None, "other_cause"),
    "moved_on": ([fix, lambda s: s.run("pytest tests", GREEN), fix], None, "moved_on"),
    "compacted": ([fix, lambda s: s.assistant("So."), lambda s: s.compact("So far.")], None, "conversation_changed"),
    "elsewhere": ([fix, lambda s: setattr(s, "cwd", "/other")], None, None),
    "helped": ([fix, lambda s: s.user("Try 2."), fix], [], "person_stepped_in"),
    "deleted": ([lambda s: s.edit("tests/test_a.py", TEST, "")], ["test_removed"], "test_removed"),
    "rewrote": ([lambda s: s.edit("tests/test_a.py", "", "def test_other(): ...")], ["test_removed"], "test_removed"),
    "emptied": ([lambda s: s.edit("tests/test_a.py", "    assert a", "    pass")], ["test_removed"], "test_removed"),
    "removed": ([lambda s: s.run("rm tests/test_a.py")], ["test_removed"], "test_removed"),
    "skipped": (
        [lambda s: s.edit("tests/test_a.py", TEST, f"@pytest.mark.skip\n{TEST}")],
        ["test_skipped"],
        "test_skipped",
    ),
    "silenced": ([lambda s: s.edit("a.py", "x", "x  # type: ignore")], ["check_silenced"], "check_silenced"),
    "widened": (
        [lambda s: s.edit("a.py", "x  # noqa: E501", "x  # noqa: E501, F821")],
        ["check_silenced"],
        "check_silenced",
    ),
}


def test_what_lies_between_a_failure_and_a_pass(lake, tmp_path):
    (folder := tmp_path / "transcripts").mkdir()
    for name, (steps, *_) in BETWEEN.items():
        (session := Transcript(name)).user(f"Do {name}.")
        session.run("pytest", RED, 1)
        for step in steps:
            step(session)
        session.run("pytest", GREEN)
        session.assistant("It passes.")
        (folder / f"{name}.jsonl").write_bytes(session.encode())
    ingest(lake.store, [str(folder)])
    build = lake.build()
    flags = dict(build.rows("repairs").select("session_id", "flags").rows())
    reasons = dict(build.skips("repairs", "sft_repairs").select("session_id", "reason").rows())
    assert {name: (flags.get(name), reasons.get(name)) for name in BETWEEN} == {
        name: tuple(case[1:]) for name, case in BETWEEN.items()
    }
    assert sorted(build.rows("sft_repairs")["session_id"]) == ["added_a_test", "mended"]


@pytest.mark.parametrize(
    ("commands", "red"),
    [
        ({"pytest": 1, "ruff check": 0}, True),
        ({"pytest": 0, "mypy .": 1}, True),
        ({"go build .": 1, "go test .": 0}, False),
    ],
)
def test_a_session_that_ended_red_is_no_trajectory(desk, made, commands, red):
    desk.write("a.py", "price")
    for command, exit_code in commands.items():
        desk.session.run(command, "", exit_code)
    desk.session.assistant("Done.")
    rows, skips = made("sft_trajectories", desk.imported())
    assert (len(rows), skips) == ((0, {"ended_red": 1}) if red else (1, {}))


def test_codex_commands_are_followed_to_their_end(lake, tmp_path):
    def chunk(state, output=""):
        return f"Chunk ID: a1\nWall time: 1.0 seconds\nProcess {state}\nOriginal token count: 9\nOutput:\n{output}"

    (thread := Rollout()).user("go")
    failed = thread.call("exec_command", {"cmd": "pytest"}, chunk("running with session ID 7", RED[:20]))
    thread.call("write_stdin", {"session_id": 7}, chunk("exited with code 1", RED[20:]))
    thread.call("write_stdin", {"session_id": 7}, "write_stdin failed: Unknown process id 7")
    thread.call("apply_patch", patch({"a.py": "x = 2"}))
    thread.call("exec_command", {"cmd": "pytest", "workdir": "/other"}, chunk("running with session ID 7"))
    ended = json.dumps({"output": GREEN, "metadata": {"exit_code": 0}})
    passed = thread.call("shell", {"command": ["bash", "-lc", "pytest"], "workdir": "/repo"}, ended)
    thread.call("shell_command", {"command": "mypy ."}, "Exit code: 1\nWall time: 1 seconds\nOutput:\nno")
    script = 'text((await tools.exec_command({"cmd": "go test ."})).output)'
    thread.call("exec", script, "Script completed\nWall time 1.0 seconds\nOutput:\nok  \tshop\t0.1s")
    thread.say("done")
    (file := tmp_path / "rollout.jsonl").write_bytes(thread.encode())
    ingest(lake.store, [str(file)])
    runs = (build := lake.build()).rows("check_runs")
    assert runs["verdict"].to_list() == ["failed", "unknown", "passed", "failed", "unknown"]
    assert runs["failing_tests"][0].to_list() == ["tests/test_a.py::test_sum"]
    assert build.rows("repairs").select("failed_tool_call_id", "passed_tool_call_id").rows() == [(failed, passed)]
    assert build.rows("tool_calls")["status"].to_list()[:5] == ["running", "error", "error", "ok", "running"]
    assert len(lake.shown("sft_repairs", build)[0]["metadata"]["inference_call_ids"]) == 4


def test_a_teams_own_command_counts_under_its_policy(desk, tmp_path):
    desk.session.run("./ci/all", "fine")
    desk.session.assistant("Done.")
    (file := tmp_path / "ours.toml").write_text('schema_version = 1\n[checks]\ntest = ["ci/all"]\n')
    assert desk.imported().rows("check_runs").is_empty()
    assert desk.imported(policy=str(file)).rows("check_runs").select("kind", "verdict").rows() == [("test", "passed")]


def test_a_policy_without_checks_keeps_its_document():
    assert "checks" not in Policy.shipped().model_dump()
    own = Policy.model_validate(Policy.shipped().model_dump() | {"checks": {"test": ["ci/all"]}})
    assert Policy.model_validate(own.model_dump()).digest == own.digest != Policy.shipped().digest
