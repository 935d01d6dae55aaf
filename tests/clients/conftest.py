"""The real coding agents, which `make clients` installs. They talk only to a stand-in for the model, on loopback."""

import os
import subprocess
from pathlib import Path

import pytest

BIN = Path(__file__).parents[2] / ".clients/node_modules/.bin"


@pytest.fixture(scope="session")
def client():
    """The path of an installed client's command."""

    def find(name):
        assert (BIN / name).exists(), f"{name} is not installed; run `make clients`"
        return BIN / name

    return find


@pytest.fixture
def clean_environment(tmp_path):
    """All that a client inherits: no account, proxy or setting of the machine's."""
    (home := tmp_path / "home").mkdir()
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}


class Workplace:
    """A clone for a client to work in."""

    def __init__(self, path, environment):
        self.path, self._environment = path, environment
        path.mkdir()
        self.git("init", "--initial-branch=main")
        (path / "README.md").write_text("A shop.\n")
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.test", *args]
        subprocess.run(command, cwd=self.path, env=self._environment, check=True, capture_output=True)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=Work")


@pytest.fixture
def shop(tmp_path, clean_environment):
    return Workplace(tmp_path / "shop", clean_environment)
