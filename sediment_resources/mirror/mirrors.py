"""Keep one bare mirror per repository up to date. A mirror only ever gains commits."""

import hashlib
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from filelock import FileLock

from sediment_resources.mirror.clone import Clone, missing_objects, shallow_commits
from sediment_resources.mirror.command import ONLINE, Git
from sediment_resources.mirror.urls import check_url

REFSPECS = (
    "+refs/heads/*:refs/heads/*",
    "+refs/notes/sediment*:refs/notes/sediment*",
    "+refs/pull/*/head:refs/pull/*/head",
)
KEPT = "refs/kept/"
"""Holds the tips that a force push or a deleted branch left behind."""


class Mirrors:
    def __init__(self, folder: Path, allowed_hosts: Collection[str] = ()) -> None:
        self.folder, self.allowed_hosts = folder, allowed_hosts

    def git(self, repository: str) -> Git:
        readable = re.sub(r"[^a-z0-9.]+", "-", repository)[:80]
        return Git(self.folder / f"{readable}-{hashlib.sha256(repository.encode()).hexdigest()[:16]}.git")

    def exists(self, repository: str) -> bool:
        return self.git(repository).git_dir.exists()

    def state(self, repository: str) -> dict[str, Any]:
        """A mirror's `refs` (None if there is no mirror), and how much its source lacked."""
        if not self.exists(repository):
            return {"refs": None}
        mirror = self.git(repository)
        lacking = {"missing_objects": len(missing_objects(mirror)), "shallow_commits": len(shallow_commits(mirror))}
        return {"refs": mirror.refs(), **lacking}

    def fetch(self, repository: str, url: str, local_remote: str | None = None) -> str | None:
        """Update a mirror from its forge, or from a folder that stands in for it, and return the default branch."""
        if local_remote is None:
            check_url(url, self.allowed_hosts)
        url = local_remote or url
        listed = Git(self.git(repository).git_dir, ONLINE).lines("ls-remote", "--symref", "--", url, "HEAD", "main")
        default_branch = re.match(r"ref: refs/heads/(.+)\t", listed[0]) if listed else None

        def pull(mirror: Git) -> None:
            Git(mirror.git_dir, ONLINE).run(
                "fetch", "--prune", "--quiet", "--no-write-fetch-head", "--", url, *REFSPECS
            )

        self._update(repository, "sha256" if listed and listed[-1].index("\t") == 64 else "sha1", pull)
        return default_branch and default_branch[1]

    def copy(self, repository: str, path: Path) -> None:
        """Update a mirror from a local clone."""
        clone = Clone.at(path)
        [object_format] = clone.git.lines("rev-parse", "--show-object-format")
        self._update(repository, object_format, clone.copy_to)

    def _update(self, repository: str, object_format: str, pull: Callable[[Git], None]) -> None:
        mirror = self.git(repository)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(mirror.git_dir.with_suffix(".lock")):
            if mirror.git_dir.exists():
                _pull_keeping_tips(mirror, pull)
                return
            draft = Git(mirror.git_dir.with_suffix(".new"))
            shutil.rmtree(draft.git_dir, ignore_errors=True)
            draft.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            pull(draft)
            draft.git_dir.rename(mirror.git_dir)


def _pull_keeping_tips(mirror: Git, pull: Callable[[Git], None]) -> None:
    for stale in mirror.git_dir.rglob("*.lock"):  # of a killed update, since we hold the mirror's own lock
        stale.unlink()
    # The tips are noted first, so that a kill between the pull and their keeping loses none.
    journal = mirror.git_dir / "earlier-tips"
    before = set(mirror.refs().values()) | set(journal.read_text().split() if journal.exists() else ())
    journal.write_text("\n".join(before))
    try:
        pull(mirror)
    finally:
        now = set(mirror.refs().values())
        if moved := before - now:
            unreachable = mirror.lines(
                "rev-list", "--ignore-missing", "--stdin", stdin=[*moved, *(f"^{o}" for o in now)]
            )
            mirror.run(
                "update-ref", "--stdin", stdin=(f"update {KEPT}{o} {o}" for o in moved.intersection(unreachable))
            )
        journal.unlink()
