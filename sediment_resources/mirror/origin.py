"""What a clone says of itself: its name, its default branch and its folders."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.urls import check_url

LOCAL = "local"
SIDES = (HEADS := "refs/heads/", ORIGIN := "refs/remotes/origin/")
USUAL_BRANCHES = ("main", "master", "trunk")
# Whatever precedes the last @ may be a password. One letter before a colon is a Windows drive.
_URL = re.compile(r"(?!file:)[\w+]+://(?:[^/]*@|[^/]*:.*@)?(\[.*\]|[^/:]+)(?::\d*)?/([^?#]*).*")
_SCP = re.compile(r"(?:[^/]*@)?(\[.*\]|[^/\\:]{2,}):(?!//)(.*)")


def _setting(clone: Clone, key: str) -> str:
    """The clone's own value of a setting, or nothing."""
    return "".join(clone.git.lines("config", "--local", "--includes", "--default=", "--get", key)[:1])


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
    url = _setting(clone, "remote.origin.url").strip().lower()
    return split_origin(url) or (LOCAL, f"{LOCAL}/{folder or 'repository'}")


def origin_of(clone: Clone, allowed_hosts: Collection[str]) -> str | None:
    """Where to fetch its origin, if it has one: a folder of this machine, or a URL that the host rules allow."""
    url = _setting(clone, "remote.origin.url").strip()
    if url and ":" not in url.partition("/")[0]:  # as git tells a path
        return str(clone.path / Path(url).expanduser())
    if url and not url.startswith("file:///"):
        check_url(url, allowed_hosts)
    return url or None


def _renamed(clone: Clone, old: str, local: Iterable[str]) -> Iterator[str]:
    """The local branches that once had that name. Git notes it in their logs."""
    for name in local:
        log = clone.git.git_dir / "logs/refs/heads" / name
        if log.is_file() and os.fsencode(f"\tBranch: renamed refs/heads/{old} to ") in log.read_bytes():
            yield name


def default_branch(clone: Clone, earlier: str | None = None) -> str:
    """Its origin's, or else a usual one, the earlier one by its present name, the one checked out, or the first."""
    refs = clone.refs()
    local, remote = ([ref.removeprefix(side) for ref in refs if ref.startswith(side)] for side in SIDES)
    declared = "".join(clone.git.lines("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD"))
    current = "".join(clone.git.lines("branch", "--show-current"))
    # `origin/HEAD` stays behind when master becomes main.
    newer = () if declared in local else _renamed(clone, declared, USUAL_BRANCHES)
    followed = (earlier, *_renamed(clone, earlier, local)) if earlier and earlier not in local else (earlier,)
    candidates = (*newer, declared, *USUAL_BRANCHES, *followed, current, *local, *remote)
    return next((name for name in candidates if name and name in local + remote), current or USUAL_BRANCHES[0])


def default_tips(refs: Mapping[str, str], branch: str | None) -> dict[str, str]:
    """The branch's tip on each of the `SIDES`. While master becomes main, each side knows it by another name."""
    tips = {side: refs[side + branch] for side in SIDES if branch and side + branch in refs}
    if branch in USUAL_BRANCHES:
        for side, other in (SIDES, SIDES[::-1]):
            for name in USUAL_BRANCHES:
                if side + name in refs and other + name not in refs:
                    tips.setdefault(side, refs[side + name])
    return tips


def work_trees(clone: Clone) -> list[Path]:
    """The folders in which it is checked out."""
    listed = os.fsdecode(clone.git.run("worktree", "list", "--porcelain")).split("\n")
    folders = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
    if moved := _setting(clone, "core.worktree"):  # a submodule
        folders.append(clone.git.git_dir / moved)
    return [folder.resolve() for folder in (clone.path, *folders)]
