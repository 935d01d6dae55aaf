"""An environment is shared while the lock files stay, and never lends one commit's code to another."""

import pytest

from tests.verify.conftest import checks, stored, verdicts

NAME_IT = "mkdir -p node_modules && cat /proc/sys/kernel/random/uuid > node_modules/name"


def test_it_is_made_once_for_each_state_of_the_lock_files(repo, sediment):
    commits = [repo.commit(files) for files in ({"yarn.lock": "1"}, {"a.js": "x"}, {"yarn.lock": "2"})]
    command = checks(named="cat node_modules/name", locked="! touch node_modules/name 2>/dev/null")
    summary = sediment("verify", repo.path, "--commits", 3, "--setup", NAME_IT, "--test", command, "--json").json
    assert summary["commits"] == {"passed": 3}
    names = {row["commit_sha"]: row["output"] for row in stored("suite_runs")}
    assert names[commits[0]] == names[commits[1]] != names[commits[2]]


@pytest.mark.parametrize(
    ("setup", "installed"),
    [
        ("mkdir dist && tr a-z A-Z < code.py > dist/code", "dist/code"),
        ("mkdir $VIRTUAL_ENV && cp code.py $VIRTUAL_ENV", "$VIRTUAL_ENV/code.py"),
        ("mkdir node_modules && cp code.py node_modules", "node_modules/code.py"),
        ("mkdir $VIRTUAL_ENV && ln -s $PWD/code.py $VIRTUAL_ENV", "$VIRTUAL_ENV/code.py"),
    ],
    ids=["built", "installed", "vendored", "editable"],
)
def test_each_commit_is_tested_with_its_own_code(repo, sediment, setup, installed):
    good, bad = (repo.commit({"code.py": code}) for code in ("good", "bad"))
    options = ("--setup", setup, "--test", checks(a=f"grep -i good {installed}"), "--repeats", 1)
    assert sediment("verify", repo.path, "--commits", 2, *options).code == 0
    assert [verdicts()[commit]["result"] for commit in (good, bad)] == ["passed", "failed"]
