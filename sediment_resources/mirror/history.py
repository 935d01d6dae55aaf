"""Read commits, diffs and notes from mirrors, a few git processes to a repository."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import cut_off, shallow_commits, write_ids
from sediment_resources.mirror.command import Git, GitError, tree_entries
from sediment_resources.mirror.mirrors import Mirrors
from sediment_resources.mirror.patches import applies

Range = tuple[str | None, str]
Place = tuple[str, str]

_LISTING = ("--raw", "-z", "-r", "--no-renames", "--no-abbrev")
_CHANGE = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0")
_PERSON = re.compile(r"(?:[\w-]+-[Bb]y)?: ([^<>]*?) ?<([^<>\s]*)>")
_OID = re.compile(r"\b[0-9a-f]{40,64}\b")
_SUBMODULE, _ABSENT = b"160000", b"000000"


class MirrorHistory:
    """The mirrors as they stood when `refs` was read, whatever has been fetched since."""

    def __init__(self, mirrors: Mirrors, refs: Mapping[str, Mapping[str, Mapping[str, str]]]) -> None:
        """`refs` has those of each mirror of each repository."""
        self.mirrors, self._refs = mirrors, refs

    def has(self, repository: str) -> bool:
        return bool(keys := self._refs.get(repository, {})) and all(map(self.mirrors.exists, keys))

    def git(self, repository: str) -> Git:
        """The first of its mirrors, which also sees the objects of the others."""
        if not self.has(repository):
            raise ResourceError(f"the mirror of {repository} is not in {self.mirrors.folder}; run `sediment build`")
        first, *others = map(self.mirrors.git, self._refs[repository])
        quoted = (json.dumps(str(other.git_dir / "objects"), ensure_ascii=False) for other in others)
        git = Git(first.git_dir, first.env | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)})
        if not others or not (cuts := shallow_commits(first).union(*map(shallow_commits, others))):
            return git
        # One mirror may have what another is cut off from.
        cuts = cut_off(git, cuts)
        file = first.git_dir / f"shallow-{hashlib.sha256(repr(sorted(cuts)).encode()).hexdigest()[:16]}"
        write_ids(file, cuts)
        return Git(git.git_dir, git.env | {"GIT_SHALLOW_FILE": str(file)})

    def refs(self, repository: str) -> Mapping[str, str]:
        """Where a later mirror has another tip under a name, it is `<name>~<number>`."""
        merged: dict[str, str] = {}
        for number, refs in enumerate(self._refs[repository].values()):
            merged |= {name if merged.get(name, oid) == oid else f"{name}~{number}": oid for name, oid in refs.items()}
        return merged

    def commits(self, repository: str) -> Iterator[tuple[str, int, list[str], bool]]:
        git = self.git(repository)
        tips = [oid for name, oid in self.refs(repository).items() if not name.startswith("refs/notes/")]
        shallow = shallow_commits(git)
        for line in git.lines(
            "rev-list", "--topo-order", "--reverse", "--timestamp", "--parents", "--stdin", stdin=tips
        ):
            seconds, sha, *parents = line.split()
            yield sha, int(seconds), parents, sha in shallow

    def authors(self, repository: str) -> set[tuple[str, str]]:
        shown = "--format=: %an <%ae>%n: %cn <%ce>%n%(trailers:only,unfold)"
        lines = self.git(repository).lines("rev-list", shown, "--stdin", stdin=self.refs(repository).values())
        return {(found[1], found[2]) for line in set(lines) if (found := _PERSON.fullmatch(line))}

    def applies(self, repository: str, base: str, patch: str) -> bool | None:
        return applies(self.git(repository), base, patch) if self.has(repository) else None

    def tags(self, repository: str) -> dict[str, str]:
        oids = [oid for name, oid in self.refs(repository).items() if name.startswith("refs/tags/")]
        peeled = self.git(repository).lines("cat-file", "--batch-check", stdin=(f"{oid}^{{commit}}" for oid in oids))
        targets = {oid: line.split()[0] for oid, line in zip(oids, peeled, strict=True) if " commit " in line}
        return {oid: target for oid, target in targets.items() if oid != target}

    def notes(self, repository: str, ref: str) -> Iterator[tuple[str, bytes]]:
        for tip in (oid for name, oid in self.refs(repository).items() if name.partition("~")[0] == ref):
            git = self.git(repository)
            entries = (line.split(maxsplit=3) for line in git.lines("ls-tree", "-r", tip))
            named = {path.replace("/", ""): oid for _, _, oid, path in entries}
            notes = {sha: oid for sha, oid in named.items() if re.fullmatch(f"[0-9a-f]{{{len(tip)}}}", sha)}
            for sha, body in zip(notes, git.objects(list(notes.values())), strict=True):
                yield sha, body or b""

    def checkpoints(self, repository: str) -> Iterator[bytes]:
        return Checkpoints(self.git(repository), self.refs(repository)).metadata()

    def diffs(
        self, repository: str, ranges: Sequence[Range], touching: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[Range, bytes | None, list[str]]]:
        git = self.git(repository)
        blobs: dict[Range, dict[str, set[str]]] = {}
        for span, listing in _diff_tree(git, ranges, *_LISTING):
            if listing is None:
                yield span, None, []
            elif changed := _changed_blobs(listing, touching):
                blobs[span] = changed
            else:
                yield span, b"", []
        absent = git.missing({oid for changed in blobs.values() for oids in changed.values() for oid in oids})
        groups = defaultdict(list)
        for span, changed in blobs.items():
            unreadable = [path for path, oids in changed.items() if oids & absent]
            if len(unreadable) == len(changed):
                yield span, b"", unreadable
            else:
                groups[tuple(unreadable)].append(span)
        for paths, spans in groups.items():
            pathspec = [f":(exclude,literal){path}" for path in paths]
            for span, patch in _diff_tree(git, spans, "-p", "-M", "-l1000", "--", *pathspec):
                yield span, patch, list(paths)

    def messages(self, repository: str, shas: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        commits = self.git(repository).objects(list(shas))
        return zip(shas, ((commit or b"").partition(b"\n\n")[2] for commit in commits), strict=True)

    def changes(
        self, repository: str, ranges: Sequence[Range]
    ) -> Iterator[tuple[Range, list[tuple[str, str, str]] | None]]:
        for span, listing in _diff_tree(self.git(repository), ranges, *_LISTING):
            found = _CHANGE.findall(listing or b"")
            files = [(path.decode(errors="replace"), old.decode(), new.decode()) for _, _, old, new, path in found]
            yield span, None if listing is None else files

    def renames(self, repository: str, ranges: Sequence[Range]) -> Iterator[tuple[Range, dict[str, str] | None]]:
        options = ["--name-status", "-z", "-r", "-M", "-l1000", "--diff-filter=R"]
        for span, listing in _diff_tree(self.git(repository), ranges, *options):
            words = (listing or b"").decode(errors="replace").split("\0")
            yield span, None if listing is None else dict(zip(words[1::3], words[2::3], strict=True))

    def files(self, repository: str, places: Sequence[Place]) -> Iterator[tuple[list[Place], bytes | None]]:
        git = self.git(repository)
        blobs = _regular_files(git, places)
        return zip(blobs.values(), git.objects(list(blobs)), strict=True)


def _regular_files(git: Git, places: Sequence[Place]) -> dict[str, list[Place]]:
    """The places of each blob. Trees are read a level at a time, as `commit:path` would take a link for a file."""
    blobs, trees = defaultdict(list), defaultdict(list)
    for place in places:
        trees[f"{place[0]}^{{tree}}"].append((place, place[1].encode().split(b"/")))
    while trees:
        level, trees = trees, defaultdict(list)
        for seekers, tree in zip(level.values(), git.objects(list(level)), strict=True):
            entries = tree_entries(tree, len(seekers[0][0][0]))
            for place, (name, *below) in seekers:
                mode, oid = entries.get(name, (b"", ""))
                if below and mode == b"40000":
                    trees[oid].append((place, below))
                elif not below and mode.startswith(b"100"):
                    blobs[oid].append(place)
    return blobs


def _changed_blobs(listing: bytes, touching: Callable[[str], bool] | None) -> dict[str, set[str]]:
    """The blobs that a diff needs, by path; nothing if it touches no path of interest."""
    blobs = {
        os.fsdecode(path): {oid.decode() for mode, oid in ((was, old), (now, new)) if mode not in (_SUBMODULE, _ABSENT)}
        for was, now, old, new, path in _CHANGE.findall(listing)
    }
    return blobs if touching is None or any(map(touching, blobs)) else {}


def _diff_tree(git: Git, ranges: Sequence[Range], *options: str) -> Iterator[tuple[Range, bytes | None]]:
    """Git's output for each range, or None where it stops at an object that the mirror lacks. It then starts again."""
    end = f"end-{os.urandom(8).hex()}"  # git echoes a line that is no commit id
    ending, done = f"{end}\n".encode(), 0
    while done < len(ranges):
        requests = [f"{head} {base or ''}".strip() + f"\n{end}" for base, head in ranges[done:]]
        try:
            with git.stream("diff-tree", "--stdin", "--root", "--no-commit-id", *options, stdin=requests) as output:
                lines: list[bytes] = []
                for line in output:
                    lines.append(line)
                    if line.endswith(ending):
                        yield ranges[done], b"".join(lines).removesuffix(ending)
                        lines, done = [], done + 1
        except GitError as error:
            if not (error.refused and done < len(ranges) and git.missing(_OID.findall(error.errors))):
                raise
            yield ranges[done], None
            done += 1
        else:
            if done < len(ranges):
                raise ResourceError(f"git diff-tree stopped early in {git.git_dir}")
