"""An environment is shared while the lock files stay, and never lends one commit's code to another."""

import pytest

from tests.verify.conftest import checks, passed

NAME_IT = "mkdir node_modules && cat /proc/sys/kernel/random/uuid > node_modules/name"


def test_it_is_made_once_for_each_state_of_the_lock_files(repo, run):
    commits = [repo.commit(files) for files in ({"yarn.lock": "1"}, {"a.js": "x"}, {"yarn.lock": "2"})]
    command = checks(named="cat node_modules/name", changed="touch node_modules/name 2>/dev/null")
    first, second, third = (run(command, NAME_IT, commit=commit) for commit in commits)
    assert passed(second) == ["named"]
    assert first.output == second.output != third.output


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
def test_each_commit_is_tested_with_its_own_code(repo, run, setup, installed):
    commits = [repo.commit({"code.py": code}) for code in ("good", "bad")]
    command = checks(good=f"grep -i good {installed}", bad=f"grep -i bad {installed}")
    assert [passed(run(command, setup, commit=commit)) for commit in commits] == [["good"], ["bad"]]
