"""Keep one bare mirror per repository up to date. A mirror only ever gains commits."""

import hashlib
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from sediment_resources.mirror import soundness
from sediment_resources.mirror.archive import Archive
from sediment_resources.mirror.clone import Clone, missing_objects, shallow_commits
from sediment_resources.mirror.command import ONLINE, Git
from sediment_resources.mirror.fetched import FETCH_OPTIONS, FETCHED, ORIGIN_REFS, fetch_origin, fetched_name
from sediment_resources.mirror.urls import check_url
from sediment_resources.objects import Folder

FORGE_REFS = (*ORIGIN_REFS, "refs/pull/*/head")
JOURNAL = "earlier-tips"
KEPT = "refs/kept/"
"""Holds the tips that a force push or a deleted branch left behind."""


class Mirrors:
    def __init__(self, folder: Path, allowed_hosts: Collection[str] = (), archive: Archive | None = None) -> None:
        self.folder, self.allowed_hosts, self.archive = folder, allowed_hosts, archive

    def git(self, repository: str) -> Git:
        readable = re.sub(r"[^a-z0-9.]+", "-", repository)[:80]
        return Git(self.folder / f"{readable}-{hashlib.sha256(repository.encode()).hexdigest()[:16]}.git")

    def exists(self, repository: str) -> bool:
        """Whether this machine has the mirror, once it has caught up with the archive."""
        mirror = self.git(repository)
        if self.archive and (news := self.archive.news(mirror)):
            with self._lock(mirror):
                _update(mirror, news["object_format"], partial(self.archive.restore, mirror.git_dir.name))
        return mirror.git_dir.exists()

    def state(self, repository: str) -> dict[str, Any]:
        """A mirror's `refs` (None if there is no mirror), and how much its source lacked.

        Other machines can read all that it names, since the archive is brought up to it first.
        """
        if not self.exists(repository):
            return {"refs": None}
        with self._lock(mirror := self.git(repository)):
            refs = mirror.refs()
            if self.archive:
                self.archive.save(mirror, refs)
        lacking = {"missing_objects": len(missing_objects(mirror)), "shallow_commits": len(shallow_commits(mirror))}
        return {"refs": refs, **lacking}

    def checked(self, url: str, local_remote: str | None) -> str:
        """Where to fetch a forge's repository: from a folder that stands in for it, or under the host rules."""
        if local_remote is None:
            check_url(url, self.allowed_hosts)
        return local_remote or url

    def listed(
        self, repository: str, url: str, forms: Collection[str] = FORGE_REFS
    ) -> tuple[dict[str, str], str | None]:
        """The refs of these forms that a mirror's source has, and its default branch. The URL must be a checked one."""
        lines = Git(self.git(repository).git_dir, ONLINE).lines("ls-remote", "--symref", "--", url, "HEAD", *forms)
        default_branch = re.match(r"ref: refs/heads/(.+)\t", lines[0]) if lines else None
        refs = {name: oid for oid, name in (line.split("\t") for line in lines) if not oid.startswith("ref:")}
        wanted = {name: oid for name, oid in refs.items() if any(fnmatchcase(name, form) for form in forms)}
        return wanted, default_branch and default_branch[1]

    def fetch(self, repository: str, url: str, local_remote: str | None = None) -> str | None:
        """Update a mirror from its forge, and return the default branch."""
        refs, default_branch = self.listed(repository, url := self.checked(url, local_remote))

        def pull(target: Git) -> None:
            Git(target.git_dir, ONLINE).run("fetch", *FETCH_OPTIONS, "--", url, *(f"+{f}:{f}" for f in FORGE_REFS))

        if not self._is_at(repository, refs):
            self._pull(repository, refs, pull)
        return default_branch

    def fetch_origin(self, repository: str, url: str, refs: Mapping[str, str]) -> None:
        """Update a clone's mirror from the clone's origin, which has listed these refs."""
        if not self._is_at(repository, {fetched_name(name): oid for name, oid in refs.items()}, fetched=True):
            self._pull(repository, refs, partial(fetch_origin, url))

    def _pull(self, repository: str, refs: Mapping[str, str], pull: Callable[[Git], None]) -> None:
        with self._lock(mirror := self.git(repository)):
            _update(mirror, "sha256" if 64 in map(len, refs.values()) else "sha1", pull)

    def mend(self, repository: str, earlier: Mapping[str, str]) -> Path | None:
        """Replace a damaged mirror by what is sound of it, for the next update to complete. Gives where it was put."""
        if not (mirror := self.git(repository)).git_dir.exists():
            return None
        with self._lock(mirror):
            if soundness.is_sealed(mirror):
                return None
            if soundness.is_sound(mirror, [] if _journal(mirror) else earlier.values()):
                soundness.seal(mirror)
                return None
            refs = earlier or soundness.written_refs(mirror)
            with _draft(mirror, soundness.object_format(mirror)) as draft:
                soundness.salvage(mirror, refs, draft)
                _note(draft, {*refs.values(), *soundness.written_refs(mirror).values(), *_journal(mirror)})
                shutil.rmtree(aside := mirror.git_dir.with_suffix(".damaged"), ignore_errors=True)
                mirror.git_dir.rename(aside)
            return aside

    def copy(self, repository: str, clone: Clone) -> None:
        """Update a mirror from a local clone."""
        mirror, refs = self.git(repository), clone.refs()
        # A partial or shallow clone can gain objects while its refs stay.
        if not self._is_at(repository, refs) or missing_objects(mirror) or shallow_commits(mirror):
            [object_format] = clone.git.lines("rev-parse", "--show-object-format")
            with self._lock(mirror):
                _update(mirror, object_format, partial(clone.copy_to, refs=refs))

    def _is_at(self, repository: str, refs: dict[str, str], *, fetched: bool = False) -> bool:
        """Whether the mirror has just these refs of its source, and no update of it was cut short."""
        mirror = self.git(repository)
        if not self.exists(repository) or (mirror.git_dir / JOURNAL).exists():
            return False
        held = ((name, oid) for name, oid in mirror.refs().items() if not name.startswith(KEPT))
        return refs == {name: oid for name, oid in held if name.startswith(FETCHED) == fetched}

    def _lock(self, mirror: Git) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(mirror.git_dir.with_suffix(".lock"))


@contextmanager
def _draft(mirror: Git, object_format: str) -> Iterator[Git]:
    """An empty repository, which becomes the mirror when the block ends."""
    draft = Git(mirror.git_dir.with_suffix(".new"))
    shutil.rmtree(draft.git_dir, ignore_errors=True)
    try:
        draft.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        yield draft
        draft.git_dir.rename(mirror.git_dir)
    finally:
        shutil.rmtree(draft.git_dir, ignore_errors=True)


def _update(mirror: Git, object_format: str, pull: Callable[[Git], None]) -> None:
    if mirror.git_dir.exists():
        was_sound = soundness.is_sealed(mirror)
        _pull_keeping_tips(mirror, pull)
    else:
        was_sound = True
        with _draft(mirror, object_format) as draft:
            pull(draft)
    if was_sound:
        soundness.seal(mirror)


def _journal(mirror: Git) -> set[str]:
    journal = mirror.git_dir / JOURNAL
    return set(re.findall("[0-9a-f]{40,}", journal.read_text(errors="replace"))) if journal.exists() else set()


def _note(mirror: Git, tips: set[str]) -> None:
    Folder(str(mirror.git_dir)).put(JOURNAL, "\n".join(tips).encode())


def _pull_keeping_tips(mirror: Git, pull: Callable[[Git], None]) -> None:
    for stale in mirror.git_dir.rglob("*.lock"):  # of a killed update, since we hold the mirror's own lock
        stale.unlink()
    # The tips are noted first, so that a kill between the pull and their keeping loses none.
    _note(mirror, before := set(mirror.refs().values()) | _journal(mirror))
    try:
        pull(mirror)
    finally:
        now = set(mirror.refs().values())
        if moved := before - now:
            moved = soundness.connected(mirror, moved, now)
            unreachable = mirror.lines("rev-list", "--stdin", stdin=[*moved, *(f"^{oid}" for oid in now)])
            kept = moved.intersection(unreachable)
            mirror.run("update-ref", "--stdin", stdin=(f"update {KEPT}{oid} {oid}" for oid in kept))
    (mirror.git_dir / JOURNAL).unlink()
