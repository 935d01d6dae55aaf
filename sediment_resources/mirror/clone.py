"""A developer's own clone, and copying from it without the network."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import git

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.command import OFFLINE, Git

COPIED_REFS = ("refs/heads", "refs/remotes", "refs/notes", "refs/entire", "refs/pull")
_SNAPSHOTS = re.compile(r"refs/heads/entire/[0-9a-f]{7,}(?:-[0-9a-f]+)?")
"""Entire's short-lived copies of uncommitted work. A mirror would keep them, nameless, once they are deleted."""


@dataclass(frozen=True)
class Clone:
    path: Path
    git: Git

    @classmethod
    def at(cls, path: Path) -> "Clone":
        """The clone that holds a folder."""
        status, output, errors = git.Git().execute(
            ["git", "-C", str(path), "rev-parse", "--path-format=absolute", "--git-common-dir"],
            with_exceptions=False,
            with_extended_output=True,
        )
        if status:
            raise ResourceError(f"{path} cannot be read as a git repository: {errors.splitlines()[0]}")
        git_dir = Path(output)
        return cls(git_dir.parent if git_dir.name == ".git" else git_dir, Git(git_dir, OFFLINE))

    def copy_to(self, mirror: Git) -> None:
        """Bring the mirror up to date. Unlike a fetch, this works where the clone lacks objects."""
        refs = {name: oid for name, oid in self.git.refs(*COPIED_REFS).items() if not _SNAPSHOTS.fullmatch(name)}
        old_refs = mirror.refs(*COPIED_REFS)
        # What lies below the mirror's tips can be passed over only if the mirror has all of it.
        known = [] if missing_objects(mirror) or shallow_commits(mirror) else [f"^{oid}" for oid in old_refs.values()]
        options = ("--objects", "--missing=print", "--ignore-missing", "--stdin")
        listed = self.git.lines("rev-list", *options, stdin=[*refs.values(), *known])
        absent = mirror.missing(line.partition(" ")[0].lstrip("?") for line in listed)
        if wanted := [line for line in listed if line.partition(" ")[0] in absent]:
            with self.git.stream("pack-objects", "--stdout", "--quiet", "--delta-base-offset", stdin=wanted) as pack:
                mirror.run("index-pack", "--stdin", source=pack)
        lacking = {line[1:] for line in listed if line.startswith("?")} | missing_objects(mirror)
        _write_ids(mirror.git_dir / "missing-objects", mirror.missing(lacking))
        _set_boundary(mirror, shallow_commits(mirror) | shallow_commits(self.git))
        # Apart, because `a` must go before `a/b` can come.
        mirror.run("update-ref", "--stdin", stdin=(f"delete {name}" for name in old_refs.keys() - refs.keys()))
        mirror.run("update-ref", "--stdin", stdin=(f"update {name} {oid}" for name, oid in refs.items()))


def _read_ids(file: Path) -> set[str]:
    return set(file.read_text().split()) if file.exists() else set()


def _write_ids(file: Path, oids: Collection[str]) -> None:
    if oids:
        file.write_text("".join(f"{oid}\n" for oid in sorted(oids)))
    else:
        file.unlink(missing_ok=True)


def shallow_commits(repository: Git) -> set[str]:
    """The commits at which a shallow history is cut off."""
    return _read_ids(repository.git_dir / "shallow")


def missing_objects(mirror: Git) -> set[str]:
    """The files and folders that a mirror's commits name, but that its clone did not have."""
    return _read_ids(mirror.git_dir / "missing-objects")


def _set_boundary(mirror: Git, candidates: Iterable[str]) -> None:
    shas = sorted(candidates)
    parents = {
        sha: [os.fsdecode(line[7:]) for line in body.partition(b"\n\n")[0].split(b"\n") if line.startswith(b"parent ")]
        for sha, body in zip(shas, mirror.objects(shas), strict=True)
        if body
    }
    absent = mirror.missing(parent for listed in parents.values() for parent in listed)
    _write_ids(mirror.git_dir / "shallow", [sha for sha, listed in parents.items() if absent.intersection(listed)])
