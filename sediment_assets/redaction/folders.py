"""The folders that sessions worked in, each as `/workspace/<repository>`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from sediment_assets.redaction.terms import Rule, Text, spelled

WORK_FOLDER = "workspace"
Path = tuple[str, ...]
_ROOT = re.compile(r"\A(?:[A-Za-z]:|/mnt/[a-z](?=/)|/[a-z](?=/Users/)|/private(?=/(?:tmp|var)/))")
_ENDS = r"(?![\w-]|\.\w)"
_ROOTED = re.compile(r"(?:[^\w.~})\]\\/-]|\A|\\[nrt]|\W/\w|/private)[\\/]+\Z")


def parts_of(folder: str) -> Path:
    """Without a drive, which shells spell in several ways. A relative path has none."""
    path = _ROOT.sub("", folder)
    return tuple(filter(None, re.split(r"[\\/]", path))) if path.startswith(("/", "\\")) else ()


def owner_of(path: Path) -> str | None:
    return path[1] if len(path) > 1 and path[0].lower() in ("users", "home") else None


def _above(path: Path) -> list[Path]:
    return [path[:length] for length in range(1, len(path))]


def outermost(paths: Iterable[Path]) -> set[Path]:
    """Those that lie in none of the others, or are worktrees there. A home, or one such as `/app`, is none of them."""
    found = {path for path in paths if len(path) > (2 if owner_of(path) else 1)}
    return {
        path
        for path in found
        if not any(outer in found and "worktrees" not in "".join(path[len(outer) :][-2:-1]) for outer in _above(path))
    }


def work_folders(by_repository: Mapping[str, set[Path]]) -> dict[Path, str]:
    """Each checkout, and its repository's name. A folder that only holds a checkout, such as `~/code`, is none."""
    folders: dict[Path, str] = {}
    for name, paths in sorted(by_repository.items(), reverse=True):
        holders = {outer for path in paths if path[-1] == name for outer in _above(path) if outer[-1] != name}
        folders |= dict.fromkeys(outermost(paths - holders), name)
    return folders


def _as_path(name: str, at_home: bool, text: Text, found: re.Match[str]) -> str | None:
    """With the slashes or backslashes of the text, so that its escapes stay sound."""
    return f"{WORK_FOLDER}{found[1]}{name}" if at_home or _ROOTED.search(text.before(found.start())) else None


def _dashed(path: Iterable[str]) -> str:
    return re.sub("[^A-Za-z0-9]", "-", "-".join(path))


def folder_rules(folder: str, name: str) -> Iterator[Rule]:
    """As a path, from `~`, and as Claude Code names a project."""
    path = parts_of(folder)
    first, *rest = map(spelled, path)
    pattern = rf"{first}([\\/]+)" + r"[\\/]+".join(rest) + _ENDS
    yield Rule(folder, pattern, partial(_as_path, name, bool(owner_of(path))))
    dashed = f"-{_dashed(path).lower()}"
    yield Rule(folder, rf"{dashed}(?<![a-z0-9]{{2}}{dashed})(?![a-z0-9])", lambda *_: _dashed(["", WORK_FOLDER, name]))
    if owner_of(path) and len(path) > 3:
        pattern = rf"(?:~|\$home)/{'/'.join(rest[1:])}{_ENDS}"
        yield Rule("/".join(path[2:]), pattern, lambda *_: f"/{WORK_FOLDER}/{name}")
