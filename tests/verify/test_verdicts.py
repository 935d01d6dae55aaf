"""How commits are judged, and what the verdicts give."""

import itertools
import subprocess
import sys
import time

import pytest

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.following import following_of
from sediment_assets.verify import judging
from sediment_assets.verify.bench import Bench
from tests.verify.conftest import checks, stored, verdicts

CALC = "def add(a, b):\n    return a + b\n"
TESTS = """
import calc
class TestAdd:
    def test_small(self):
        assert calc.add(1, 2) == 3
def test_always_fails():
    assert False
"""
MUL = """
from calc import mul
import pytest
@pytest.mark.parametrize('n', [1.5])
def test_mul(n):
    assert mul(n, 2) == 3
"""
ADD = "tests/test_calc.py::TestAdd::test_small"


def test_a_pytest_project_is_judged_against_each_parent(repo, sediment, real_pytest):
    first = repo.commit({"calc.py": CALC, "tests/test_calc.py": TESTS})
    feature = repo.commit({"calc.py": (both := f"{CALC}def mul(a, b):\n    return a * b\n"), "tests/test_mul.py": MUL})
    broken = repo.commit({"calc.py": both.replace("mul", "times")})
    asked = ("verify", repo.path, "--commits", 3, "--test", real_pytest, "--repeats", 1, "--json")
    summary, found = sediment(*asked).json, verdicts()

    assert (found[first]["result"], found[first]["reason"]) == ("neutral", "new_tests_fail")
    assert found[feature]["result"] == "passed"
    assert found[feature]["failing"] == ["tests/test_calc.py::test_always_fails"]
    assert found[feature]["fail_to_pass"] == ["tests/test_mul.py::test_mul[1.5]"]
    assert found[feature]["pass_to_pass"] == [ADD]
    assert (found[broken]["result"], found[broken]["broken"]) == ("failed", ["tests/test_mul.py::test_mul[1.5]"])

    facts = stored("verifications"), stored("ci_outcomes")
    assert sediment(*asked).json == summary | {"runs": 0, "reused": summary["runs"]}
    assert (stored("verifications"), stored("ci_outcomes")) == facts


def test_a_flaky_test_is_left_out(repo, sediment, tmp_path, monkeypatch):
    """The coin shows heads in every other run, so it seems at first that the commit broke the test or mended it."""
    (coin := tmp_path / "coin").touch()
    sides, run = itertools.cycle(["tails", "heads", "heads"]), Bench.run
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(coin))
    monkeypatch.setattr(Bench, "run", lambda *args, **named: coin.write_text(next(sides)) and run(*args, **named))
    commit = repo.commit({"feature": "", "tests/new": ""})
    command = checks(coin=f"grep heads {coin}", feature="test -e feature", steady="true")
    summary = sediment("verify", repo.path, "--commits", 1, "--test", command, "--jobs", 1, "--json").json

    found = verdicts()[commit]
    assert (found["result"], found["flaky"], summary["flaky"]) == ("passed", ["coin"], 1)
    assert (found["fail_to_pass"], found["pass_to_pass"]) == (["feature"], ["steady"])


def test_a_file_that_the_runner_drops_in_silence_is_broken(repo, sediment):
    repo.commit({"lib.js": "good", "a.test.js": "", "b.test.js": ""})
    commit = repo.commit({"lib.js": "bad"})
    case = """echo '<testcase file="%s.test.js" name="works"/>'"""
    cases = f"{case % 'a'}; grep -q good lib.js && {case % 'b'}"
    command = f"(echo '<testsuite>'; {cases}; echo '</testsuite>') > $JUNIT_XML; grep good lib.js"
    assert sediment("verify", repo.path, "--commits", 1, "--test", command, "--repeats", 1).code == 0
    assert verdicts()[commit]["broken"] == ["b.test.js::works"]


def test_of_a_large_suite_only_the_files_that_matter_run_again(repo, sediment, monkeypatch):
    monkeypatch.setattr(judging, "SMALL_SUITE", 1)
    repo.commit({"tests/old": "true"})
    commit = repo.commit({"feature": "", "tests/new": "test -e feature"})
    case = """echo "<testcase file='$f' name='t'>$(sh $f || echo '<failure/>')</testcase>\""""
    command = f"""[ $# = 0 ] && set -- tests/*; echo "<testsuite>$(for f in "$@"; do {case}; done)</testsuite>" """
    assert sediment("verify", repo.path, "--commits", 2, "--test", f"{command} > $JUNIT_XML", "--repeats", 1).code == 0
    assert [row["only"] for row in stored("suite_runs")] == [[]] * 2 + [["tests/new"]] * 3
    found = verdicts()[commit]
    assert (found["fail_to_pass"], found["pass_to_pass"]) == (["tests/new::t"], ["tests/old::t"])


def test_a_green_commit_that_changes_no_test_runs_once(repo, sediment):
    repo.commit({"a": "1"})
    repo.switch("side", new=True)
    repo.commit({"a": "2"})
    repo.switch("main")
    repo.merge("side")
    summary = sediment("verify", repo.path, "--commits", "HEAD~2..HEAD", "--test", checks(a="true"), "--json").json
    assert (summary["runs"], summary["commits"]) == (2, {"passed": 2, "merge": 1})


def test_a_clone_that_was_only_verified_gives_the_night_no_transcripts(repo, sediment):
    repo.commit({"calc.py": CALC})
    sediment("verify", repo.path, "--commits", 1, "--test", checks(one="true"))
    [registration] = stored("clone_registrations")
    following = following_of(Store(), registration["mirror"])
    assert (following.checkpoints, following.places) == (False, {})


def test_an_error_is_run_again_only_when_asked(repo, sediment, tmp_path, monkeypatch):
    (tmp_path / "tools").mkdir()
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(tmp_path / "tools"))
    asked = ("verify", repo.path, "--commits", 1, "--setup", f"ls {tmp_path}/tools/x", "--test", checks(a="true"))
    assert "No such file" in sediment(*asked).err
    assert [row["result"] for row in stored("ci_outcomes")] == ["error"]
    (tmp_path / "tools" / "x").touch()
    assert sediment(*asked, "--json").json["commits"] == {"setup_failed": 1}
    assert sediment(*asked, "--retry", "--json").json["commits"] == {"passed": 1}


def test_a_killed_command_goes_on_where_it_was(repo, sediment, tmp_path, monkeypatch):
    (tmp_path / "gate").mkdir()
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(tmp_path / "gate"))
    repo.commit({"waits": ""})
    repo.commit({"waits": None, "a": ""})
    command = checks(a=f"while test -e waits && ! test -e {tmp_path}/gate/open; do sleep 0.1; done")
    asked = ["verify", str(repo.path), "--commits", "2", "--test", command, "--jobs", "1", "--json"]
    with subprocess.Popen([sys.executable, "-c", "from sediment_assets.cli import main; main()", *asked]) as first:
        while first.poll() is None and not list(tmp_path.glob("lakehouse/facts/suite_runs/_delta_log/*1.json")):
            time.sleep(0.1)
        first.kill()
    (tmp_path / "gate" / "open").touch()
    summary = sediment(*asked).json
    assert (summary["runs"], summary["reused"], summary["commits"]) == (1, 1, {"passed": 2})


def _agent_commits(repo, session, files):
    for path, content in files.items():
        repo.org.call(session, [said("user", f"Please write {path}")], wrote(f"{session}-{path}", path, content))
    commit = repo.commit(files)
    repo.push(session)
    return commit


def test_verdicts_on_agents_commits_fill_the_sets_that_need_ci(lake, repo, sediment):
    repo.git("remote", "add", "origin", repo.url)
    repo.commit({"price.py": "def price(cart):\n    return sum(cart)\n"})
    broke = _agent_commits(repo, "breaker", {"price.py": "def price(basket):\n    return max(basket) * 2\n"})
    _agent_commits(repo, "bystander", {"tax.py": "def tax(amount):\n    return amount * RATE\n"})
    fixed = _agent_commits(repo, "mender", {"price.py": "def price(items):\n    return round(sum(items), 2)\n"})
    repo.commit({"by_hand.py": "pass\n"})
    repo.ci("passed", commit_sha=fixed)
    lake.ingest()
    command = checks(price="grep sum price.py", other="true")
    summary = sediment("verify", repo.path, "--test", command, "--repeats", 1, "--json").json
    assert summary["commits"] == {"passed": 2, "failed": 1}

    build = lake.build()

    def sources(table):
        return dict(build.rows(table).select("session_id", "verdict_source").rows())

    assert sources("sft_verified") == sources("diff_sft_verified") == {"bystander": "local", "mender": "both"}
    for table in ("rlvr_tasks", "rlvr_rollouts", "nemo_gym_rollouts"):
        assert sources(table) == {"breaker": "local", "bystander": "local", "mender": "both"}
    recoveries = build.rows("recovery").select("failed_commit_sha", "fixed_commit_sha", "verdict_source")
    assert recoveries.rows() == [(broke, fixed, "local")]
    assert build.skips("ci_streams")["reason"].to_list() == ["still_broken"]


def test_a_local_error_withdraws_the_local_verdict_and_leaves_that_of_ci(lake, repo, sediment):
    repo.git("remote", "add", "origin", repo.url)
    repo.commit({"a": ""})
    repo.ci("passed")
    lake.ingest()
    for command, expected in [(checks(a="! test -e a"), ("failed", "both")), ("exit 1", ("passed", "ci"))]:
        assert sediment("verify", repo.path, "--commits", 1, "--test", command, "--repeats", 1).code == 0
        assert lake.build().rows("ci_resolutions").select("verdict", "verdict_source").rows() == [expected]


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "sediment import"), (["--commits", "--all"], "names no commit")],
)
def test_a_choice_of_nothing_is_refused(repo, sediment, options, cause):
    ran = sediment("verify", repo.path, *options)
    assert (ran.code, cause in ran.err) == (1, True)


def test_a_project_of_another_language_needs_a_command(repo, sediment):
    repo.commit({"main.go": "", "main_test.go": ""})
    ran = sediment("verify", repo.path, "--commits", 2)
    assert (ran.code, "--test" in ran.err) == (1, True)
