"""What a clone says of itself: its name, its default branch and its folders."""

import os
import re
from pathlib import Path

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.clone import Clone

LOCAL = "local"
USUAL_BRANCHES = ("main", "master", "trunk")
# Whatever precedes the last @ may be a password. One letter before a colon is a Windows drive.
_URL = re.compile(r"(?!file:)[\w+]+://(?:[^/]*@|[^/]*:.*@)?(\[.*\]|[^/:]+)(?::\d*)?/([^?#]*).*")
_SCP = re.compile(r"(?:[^/]*@)?(\[.*\]|[^/\\:]{2,}):(?!//)(.*)")


def _answer(clone: Clone, *args: str) -> str:
    """Git's one line, or nothing where it has none."""
    try:
        return "".join(clone.git.lines(*args)[:1])
    except ResourceError:
        return ""


def split_origin(url: str) -> tuple[str, str] | None:
    """A host name and owner/name, without credentials. Subgroups join the owner, as in group+subgroup/name."""
    found = _URL.fullmatch(url) or _SCP.fullmatch(url)
    if not found or not (parts := re.findall(r"[^/\s]+", found[2].rstrip("/").removesuffix(".git"))):
        return None
    labels = (re.sub("[^a-z0-9]+", "-", label)[:63].strip("-") for label in found[1].split("."))
    host = ".".join(filter(None, labels)) or LOCAL
    return host, f"{'+'.join(parts[:-1]) or host}/{parts[-1]}"


def name_of(clone: Clone) -> tuple[str, str]:
    """The host and owner/name of its origin, in lower case; or else `local`, and its folder's name."""
    folder = os.fsencode(clone.path.name).decode(errors="replace").lower().removesuffix(".git").strip()
    url = _answer(clone, "config", "--get", "remote.origin.url").strip().lower()
    return split_origin(url) or (LOCAL, f"{LOCAL}/{folder or 'repository'}")


def default_branch(clone: Clone) -> str:
    """Its origin's, or else a usual one, the one that is checked out, or the first."""
    names = (
        re.sub("^refs/(?:heads|remotes/origin)/", "", ref)
        for ref in clone.git.refs("refs/heads", "refs/remotes/origin")
    )
    branches = list(names)
    declared = _answer(clone, "symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
    current = _answer(clone, "symbolic-ref", "HEAD").removeprefix("refs/heads/")
    existing = (name for name in (declared, *USUAL_BRANCHES, current, *branches) if name in branches)
    return next(existing, current or USUAL_BRANCHES[0])


def work_trees(clone: Clone) -> list[Path]:
    """The folders in which it is checked out."""
    listed = os.fsdecode(clone.git.run("worktree", "list", "--porcelain")).split("\n")
    folders = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
    if moved := _answer(clone, "config", "--get", "core.worktree"):  # a submodule
        folders.append(clone.git.git_dir / moved)
    return [folder.resolve() for folder in (clone.path, *folders)]
