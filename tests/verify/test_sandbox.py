"""What a repository's code can reach, and what ends it."""

import shutil
import socket
import sys

import psutil
import pytest

from sediment_resources.sandbox import limits
from tests.verify.conftest import checks, passed, stored


def test_nothing_outside_the_copy_is_read_or_written(run, repo, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / ".netrc").write_text("private")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SHOP_TOKEN", "private")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.example.invalid")
    reads = f"test -e {home}/.netrc || test -e ~/.netrc || test -e {repo.path} || test -e {tmp_path}/lakehouse"
    writes = f"mkdir -p {home} {repo.path}; touch {home}/written {repo.path}/written"
    tests = checks(
        reads=reads,
        writes=f"{writes}; touch /written || touch /env/written",
        variables="env | grep -e SHOP_TOKEN -e PIP_TRUSTED_HOST",
        own="touch here /tmp/there ~/at-home",
    )
    found = run(tests, f'! ({reads}) && test "$SHOP_TOKEN$PIP_TRUSTED_HOST" = index.example.invalid')
    assert passed(found) == ["own"]
    assert not [*home.glob("written"), *repo.path.glob("written"), *repo.path.glob("here")]


def test_only_the_set_up_reaches_a_server_and_tests_may_serve_themselves(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        python = f"{sys.executable} -Sc 'from socket import *; %s'"
        connect = python % f'create_connection(("127.0.0.1", {server.getsockname()[1]}))'
        own = python % 's = create_server(("127.0.0.1", 0)); create_connection(s.getsockname())'
        found = run(checks(outside=connect, own=own), setup=connect)
    assert passed(found) == ["own"]


def test_the_lakehouse_is_hidden_within_a_folder_that_is_shown(run, lake, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDIMENT_SANDBOX_PATHS", str(tmp_path))
    tests = checks(beside=f"ls {tmp_path}/org", lakehouse=f"ls {tmp_path}/lakehouse/lakehouse.json")
    assert passed(run(tests)) == ["beside"]


def test_a_copy_has_no_other_commit(run, repo):
    later = repo.commit({"answer": "42"})
    tests = checks(alone="test $(git rev-list --all --count) = 1", later=f"git cat-file -e {later}")
    assert passed(run(tests, commit="HEAD~")) == ["alone"]


def test_a_hang_is_ended_with_all_that_it_started(repo, sediment):
    hang = ("--test", "setsid sleep 86399 & sleep 86399", "--timeout", 1)
    assert sediment("verify", repo.path, "--commits", 1, *hang, "--json").json["errors"] == 1
    assert [row["result"] for row in stored("ci_outcomes")] == ["timed_out"]
    sleepers = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "86399"]]
    assert psutil.wait_procs(sleepers, timeout=10)[1] == []


def test_memory_is_limited(run, monkeypatch):
    monkeypatch.setenv("SEDIMENT_SANDBOX_MEMORY_MIB", "50")
    greedy = f"{sys.executable} -Sc 'import time; held = b\"x\" * 10**8; time.sleep(60)'"
    assert run(greedy).ending == "out_of_memory"


def test_output_is_limited_and_redacted(run, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 10_000)
    found = run("seq 9999; echo postgresql://shop:k8Jq2mZx7@db/shop; sleep 60")
    assert found.ending == "too_much_output"
    assert "9999\npostgresql://" in found.output
    assert "k8Jq2mZx7" not in found.output


@pytest.mark.parametrize(
    ("commands", "ending"),
    [
        ({"setup": "exit 3", "test": checks(a="false")}, "setup_failed"),
        ({"build": "exit 3", "test": checks(a="false")}, "build_failed"),
        ({"test": "exit 1"}, "no_report"),
        ({"test": "echo '<testsuite' > $JUNIT_XML"}, "no_report"),
        ({"test": "echo '<testsuite/>' > $JUNIT_XML"}, "no_report"),
    ],
)
def test_a_run_that_says_nothing_of_the_code_has_no_failures(run, commands, ending):
    assert run(**commands)[:2] == (ending, {})


def test_a_report_that_is_a_link_is_not_followed(run, tmp_path):
    (tmp_path / "other.xml").write_text('<testsuite><testcase name="private"/></testsuite>')
    assert run(f"ln -s {tmp_path}/other.xml $JUNIT_XML").ending == "no_report"


def test_a_tool_in_the_home_folder_works_and_shows_nothing_beside_it(run, tmp_path, monkeypatch):
    prefix = tmp_path / "home" / ".nvm" / "v1"
    for path, text in {"lib/tool.sh": "#!/bin/sh\nexit 0\n", "token": "private"}.items():
        (prefix / path).parent.mkdir(parents=True, exist_ok=True)
        (prefix / path).write_text(text)
    (prefix / "lib/tool.sh").chmod(0o755)
    (prefix / "bin").mkdir()
    (prefix / "bin/shop-tool").symlink_to("../lib/tool.sh")
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
    assert passed(run(checks(tool="shop-tool", token=f"cat {prefix}/token"))) == ["tool"]


def test_without_a_sandbox_it_runs_only_when_told_to(repo, sediment, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **named: None if name == "bwrap" else which(name, **named))
    asked = ("verify", repo.path, "--commits", 1, "--setup", "touch made", "--test", checks(a="test -e made"))
    refused = sediment(*asked)
    assert (refused.code, "--no-sandbox" in refused.err, stored("suite_runs")) == (1, True, [])
    assert sediment(*asked, "--no-sandbox").code == 0
    assert [(row["sandbox"], row["passed"]) for row in stored("suite_runs")] == [("none", ["a"])]
