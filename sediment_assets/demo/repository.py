"""A real git repository, written commit by commit at chosen times."""

import os
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path

import git

from sediment_resources.mirror.command import git_command

NO_COMMIT = "0" * 40


class Repository:
    def __init__(self, path: Path, clock: Callable[[], datetime]) -> None:
        self.path, self.clock = path, clock
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def git(self, *args: str) -> str:
        env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            who = {"NAME": "Developer", "EMAIL": "developer@example.invalid", "DATE": self.clock().isoformat()}
            env |= {f"GIT_{role}_{key}": value for key, value in who.items()}
        return str(git.Git(self.path).execute([*git_command(env), *args]))

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def commit(self, files: Mapping[str, str | bytes | None], message: str = "Change") -> str:
        """Write files, deleting those given as None, and commit them."""
        for name, content in files.items():
            (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.head

    def switch(self, branch: str, *, new: bool = False) -> None:
        self.git("switch", "--quiet", *(["--create"] if new else []), branch)

    def merge(self, branch: str, message: str = "Merge", *, squash: bool = False) -> str:
        """Merge a branch into the current one, with a new commit."""
        self.git("merge", "--quiet", "--no-commit", "--squash" if squash else "--no-ff", branch)
        return self.commit({}, message)
