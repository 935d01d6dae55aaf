"""A commit's files, and copies of them that know nothing of its history."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sediment_resources.mirror.command import PINNED, Git

Tree = Mapping[str, tuple[str, str]]
"""The mode and the object id of each path."""
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "sediment"), ("EMAIL", "sediment@localhost"), ("DATE", "2000-01-01T00:00:00Z"))
}


def _entries(listing: bytes, oid_place: int) -> Tree:
    lines = (os.fsdecode(line).split("\t", 1) for line in listing.split(b"\0")[:-1])
    return {path: ((words := head.split())[0], words[oid_place]) for head, path in lines}


def tree_of(git: Git, commit: str) -> Tree:
    return _entries(git.run("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit), 2)


def _fill_index(git: Git, tree: Tree) -> None:
    with tempfile.TemporaryFile() as listing:
        listing.writelines(os.fsencode(f"{mode} {oid}\t{path}\0") for path, (mode, oid) in tree.items())
        listing.seek(0)
        git.run("update-index", "-z", "--index-info", source=listing)


@contextmanager
def drafting(mirror: Git) -> Iterator[Git]:
    """The mirror, with whatever is written to it kept apart, and dropped when the block ends."""
    with tempfile.TemporaryDirectory(prefix="sediment-") as folder:
        (alternates := Path(folder, "info", "alternates")).parent.mkdir()
        alternates.write_bytes(os.fsencode(mirror.git_dir / "objects"))
        yield Git(mirror.git_dir, mirror.env | {"GIT_OBJECT_DIRECTORY": folder})


@contextmanager
def _staged(git: Git, tree: Tree) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="sediment-") as folder:
        _fill_index(staged := Git(git.git_dir, git.env | {"GIT_INDEX_FILE": f"{folder}/index"}), tree)
        yield staged


def patched(draft: Git, tree: Tree, patch: bytes) -> Tree | None:
    """The files once the patch is applied, or None if git refuses it."""
    with _staged(draft, tree) as staged, tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(patch)
        if staged.attempt("apply", "--cached", "--whitespace=nowarn", file.name) is None:
            return None
        return _entries(staged.run("ls-files", "--stage", "-z"), 1)


def check_out(git: Git, tree: Tree, folder: Path) -> None:
    """Make a new folder a repository with these files as its one commit. A file that the mirror lacks is left out."""
    folder.mkdir(parents=True)
    absent = git.missing(oid for _, oid in tree.values())
    with _staged(git, {path: entry for path, entry in tree.items() if entry[1] not in absent}) as staged:
        Git(git.git_dir, staged.env | {"GIT_WORK_TREE": str(folder)}).run("checkout-index", "--all")
    copy = Git(folder, PINNED | _NOBODY, discover=True)
    copy.run("init", "--quiet", "--template=", "--initial-branch=main")
    copy.run("-c", "core.looseCompression=0", "add", "--all", "--force")
    copy.run("commit", "--quiet", "--allow-empty", "--message=Start")
