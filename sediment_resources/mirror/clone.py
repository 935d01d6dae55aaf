"""A developer's own clone, and copying from it without the network."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.command import OFFLINE, Git, GitError
from sediment_resources.objects import Folder

COPIED_REFS = ("refs/heads", "refs/remotes", "refs/notes", "refs/entire", "refs/pull")
_SNAPSHOTS = re.compile(r"refs/heads/entire/[0-9a-f]{7,}(?:-[0-9a-f]+)?")
"""Entire's short-lived copies of uncommitted work. A mirror would keep them, nameless, once they are deleted."""
_NO_CLONE = re.compile("not a git repository|cannot change to|invalid gitfile")


class NoClone(ResourceError):
    """The folder is gone, or holds no repository."""


@dataclass(frozen=True)
class Clone:
    path: Path
    git: Git

    @classmethod
    def at(cls, path: Path) -> "Clone":
        """The clone that holds a folder, known by its main work tree, or else by its git folder."""
        # A git folder that is given by name is as explicit as `safe.bareRepository` asks.
        allowed = ("-c", "safe.bareRepository=all") if (path / "HEAD").is_file() else ()
        ask = partial(Git(path, OFFLINE, discover=True).run, *allowed, "rev-parse", "--path-format=absolute")
        try:
            answer = os.fsdecode(ask("--git-common-dir", "--git-dir", "--is-inside-work-tree"))
        except GitError as error:
            failure = NoClone if error.refused and _NO_CLONE.search(error.errors) else ResourceError
            raise failure(f"{path} cannot be read as a git repository: {error}") from None
        common, own, inside, _ = answer.split("\n")
        git = Git(Path(common), OFFLINE)
        if common == own and inside == "true":
            return cls(Path(os.fsdecode(ask("--show-toplevel")).removesuffix("\n")), git)
        return cls(git.git_dir.parent if git.git_dir.name == ".git" else git.git_dir, git)

    def refs(self) -> dict[str, str]:
        """The refs worth copying. One that names an object that is not there is passed over."""
        refs = {name: oid for name, oid in self.git.refs(*COPIED_REFS).items() if not _SNAPSHOTS.fullmatch(name)}
        absent = self.git.missing(refs.values())
        return {name: oid for name, oid in refs.items() if oid not in absent}

    def copy_to(self, mirror: Git, refs: Mapping[str, str]) -> None:
        """Bring the mirror up to these refs. Unlike a fetch, this works where the clone lacks objects."""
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
        write_ids(mirror.git_dir / "missing-objects", mirror.missing(lacking))
        write_ids(mirror.git_dir / "shallow", cut_off(mirror, shallow_commits(mirror) | shallow_commits(self.git)))
        mirror.set_refs(refs, *COPIED_REFS)


def _read_ids(file: Path) -> set[str]:
    return set(file.read_text().split()) if file.exists() else set()


def write_ids(file: Path, oids: Collection[str]) -> None:
    if oids:
        Folder(str(file.parent)).put(file.name, "".join(f"{oid}\n" for oid in sorted(oids)).encode())
    else:
        file.unlink(missing_ok=True)


def shallow_commits(repository: Git) -> set[str]:
    """The commits at which a shallow history is cut off."""
    return _read_ids(Path(repository.env.get("GIT_SHALLOW_FILE", repository.git_dir / "shallow")))


def missing_objects(mirror: Git) -> set[str]:
    """The files and folders that a mirror's commits name, but that its clone did not have."""
    return _read_ids(mirror.git_dir / "missing-objects")


def cut_off(mirror: Git, candidates: Iterable[str]) -> set[str]:
    """Those of the commits that the mirror has without all their parents."""
    shas = sorted(candidates)
    parents = {
        sha: [os.fsdecode(line[7:]) for line in body.partition(b"\n\n")[0].split(b"\n") if line.startswith(b"parent ")]
        for sha, body in zip(shas, mirror.objects(shas), strict=True)
        if body
    }
    absent = mirror.missing(parent for listed in parents.values() for parent in listed)
    return {sha for sha, listed in parents.items() if absent.intersection(listed)}
