"""Which folders and files are a repository's, or were before they were removed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path

import polars as pl

from sediment_assets.sources.reader import Touch, Workplace
from sediment_assets.tables.attribution.carried_lines import ENOUGH_LINES
from sediment_assets.tables.sessions.lines import hashed, plain_lines
from sediment_resources.mirror.additions import additions
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.command import OFFLINE, Git, GitError
from sediment_resources.mirror.origin import default_branch, name_of, split_origin, work_trees

SKEW_SECONDS = 3600
_UNUSABLE = re.compile(
    "not a git repo|gitfile|dubious ownership|config|Permission denied|repository extension|repo version"
)
"""A repository that is damaged or someone else's is no reason to stop. Any other failure of git says nothing of it."""


class Owner(Enum):
    OURS = auto()
    OTHER = auto()
    """Another repository."""
    NONE = auto()
    GONE = auto()


def _located(place: Workplace, path: str = "") -> Path:
    """Without links. What no path can hold, or has no known start, stays relative and is in no repository."""
    with suppress(ValueError, RuntimeError):
        joined = place.folder / Path(path).expanduser()
        return Path(os.path.realpath(joined)) if joined.is_absolute() else joined
    return Path("unknown")


def _telling(path: str, lines: Iterable[str]) -> set[int]:
    frame = pl.DataFrame({"lines": [plain_lines(path, lines)]}, {"lines": pl.List(pl.String)})
    return {each["line"] for each in frame.select(hashed(pl.col("lines"))).item() if each["telling"]}


class Ownership:
    """Tells whose a folder or a file is, from the point of view of one clone."""

    def __init__(self, clone: Clone) -> None:
        self._clone, self._roots, self._name = clone, set(work_trees(clone)), name_of(clone)
        self._former: set[Workplace] = set()
        self._traced: set[tuple[str, Path]] = set()
        self._holder = cache(self._find_holder)

    def _find_holder(self, folder: Path) -> Owner:
        """Of the innermost repository around it. Another clone of the origin is the same repository."""
        if folder in self._roots:
            return Owner.OURS
        if not folder.is_absolute():
            return Owner.NONE
        if not os.path.lexists(folder / ".git"):
            return Owner.NONE if folder == folder.parent else self._holder(folder.parent)
        git = Git(folder, OFFLINE, discover=True)
        try:
            common = os.fsdecode(git.run("rev-parse", "--path-format=absolute", "--git-common-dir")).removesuffix("\n")
            origin = git.run("config", "--default=", "--get", "remote.origin.url").decode(errors="replace")
        except GitError as error:
            if not (error.refused and _UNUSABLE.search(error.errors)):
                raise
            return Owner.OTHER
        same = Path(common) == self._clone.git.git_dir or split_origin(origin.strip().lower()) == self._name
        return Owner.OURS if same else Owner.OTHER

    def owner(self, place: Workplace, path: str = "") -> Owner:
        """Whose a workplace is, or a file that was edited from it."""
        folder, target = _located(place), _located(place, path)
        holder, inside = self._holder(target), target.is_relative_to(folder)
        known = split_origin((place.origin or "").lower()) == self._name or _spot(place) in self._former
        if holder is Owner.OURS or (place.session_id, target) in self._traced:
            return Owner.OURS
        if known and inside and (holder is Owner.NONE or holder is self._holder(folder)):
            return Owner.OURS
        standing = holder is Owner.OTHER and not (inside and not os.path.lexists(folder))
        return holder if standing or os.path.lexists(target) else Owner.GONE

    def recognise_commits(self, places: Iterable[Workplace]) -> None:
        """A folder that is gone was a work tree if it had one of the clone's commits checked out."""
        gone = [each for each in places if re.fullmatch("[0-9a-f]{40,64}", each.commit or "")]
        if gone := [each for each in gone if self.owner(each) is Owner.GONE]:
            missing = self._clone.git.missing(str(each.commit) for each in gone)
            self._former.update(_spot(each) for each in gone if each.commit not in missing)

    def recognise_edits(self, touches: list[Touch]) -> None:
        """Or if later commits add what a session wrote there: a few lines, or one if its branch is in the clone."""
        by_tail = defaultdict(list)
        shared: defaultdict[Workplace, set[int]] = defaultdict(set)
        for touch in touches:
            parts = _located(touch.workplace, touch.path).parts
            for start in range(1, len(parts)):
                by_tail["/".join(parts[start:])].append(touch)
        if not by_tail:
            return
        since = min(touch.time.timestamp() for touch in touches) - SKEW_SECONDS
        written, matched = cache(_telling), defaultdict(set)
        for path, time, added in additions(self._clone, by_tail.keys(), since):
            lines = _telling(path, added)
            for touch in by_tail[path]:
                own = written(path, tuple(touch.added))
                if time >= touch.time.timestamp() - SKEW_SECONDS and (common := own & lines):
                    shared[touch.workplace] |= common
                    matched[touch.workplace].add(_located(touch.workplace, touch.path))
        refs = self._clone.refs()
        branches = {re.sub("^refs/(?:heads|remotes/[^/]+)/", "", ref) for ref in refs} - {default_branch(self._clone)}
        for place, lines in shared.items():
            if len(lines) >= ENOUGH_LINES or place.branch in branches:
                self._traced.update((place.session_id, file) for file in matched[place])
                if self.owner(place) is Owner.GONE and _located(place) in _parents(matched[place]):
                    self._former.add(_spot(place))


def _parents(files: Iterable[Path]) -> set[Path]:
    return {parent for file in files for parent in file.parents}


def _spot(place: Workplace) -> Workplace:
    """A folder's name may be used again for another repository, but seldom with the same branch."""
    return Workplace("", place.folder, place.branch)
