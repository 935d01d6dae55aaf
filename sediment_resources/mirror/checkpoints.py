"""The files that Entire keeps in a repository: transcripts, and which sessions each checkpoint holds."""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import islice, takewhile
from typing import Any

from sediment_resources.inputs import HeldFile, in_pieces
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.command import Git, tree_entries

FETCH = "`git fetch origin 'refs/entire/*:refs/entire/*' 'refs/heads/entire/*:refs/remotes/origin/entire/*'`"
"""`git clone` leaves the first behind, and with `--single-branch` the second too."""
_REF = re.compile(r"refs/(?:heads/|remotes/[^/]+/)?entire/checkpoints/")
_TRANSCRIPT = re.compile(r"(?:full\.(?:jsonl|log)|raw_transcript|agent-[^/]*\.jsonl)(\.\d+)?$")


def uses_entire(clone: Clone) -> bool:
    """Whether a commit names a checkpoint."""
    asked = ("--max-count=1", "--grep=Entire-Checkpoint:", "--stdin")
    return bool(clone.git.lines("rev-list", *asked, stdin=clone.refs().values()))


class Checkpoints:
    """Each layout that Entire has had uses the same file names, so they are found by those alone."""

    def __init__(self, git: Git, refs: Mapping[str, str]) -> None:
        self._tips = tips = [oid for name, oid in refs.items() if _REF.match(name)]
        listed = git.lines("rev-list", "--objects", "--no-walk", "--missing=print", "--stdin", stdin=tips)
        self._git, self._paths = git, dict(line.split(" ", 1) for line in listed if " " in line)
        self.missing = sum(line.startswith("?") for line in listed)
        """How many of their files a partial clone lacks."""
        names = {oid: found for oid, path in self._paths.items() if (found := _TRANSCRIPT.search(path))}
        by_folder = self._by_folder() if any(found[1] for found in names.values()) else {}
        self.copies = by_folder or {(oid,): self._paths[oid] for oid in names}
        """The path of each transcript, by its blobs. One of over 50 MB is cut into several."""

    @cached_property
    def _folders(self) -> dict[str, dict[str, str]]:
        """What each tree holds, by name."""
        folders = {path.rpartition("/")[0] for path in self._paths.values()}
        trees = [oid for oid, path in self._paths.items() if path in folders]
        return {
            tree: {name.decode(errors="replace"): oid for name, (_, oid) in tree_entries(content, len(tree)).items()}
            for tree, content in zip(trees, self._git.objects(trees), strict=True)
        }

    def _metadata_of(self, blob: str) -> dict[str, Any]:
        """That of a checkpoint which holds this transcript."""
        beside = (oids.get("metadata.json") for oids in self._folders.values() if blob in oids.values())
        found = list(self._git.objects(sorted(oid for oid in beside if oid and oid in self._paths)[:1]))
        return dict(json.loads(found[0] or b"{}")) if found else {}

    def _by_folder(self) -> dict[tuple[str, ...], str]:
        """The listing names a blob once, though checkpoints share their first pieces, so this reads their folders."""
        copies = {}
        for tree, oids in self._folders.items():
            for first, *rest in in_pieces(filter(_TRANSCRIPT.search, oids)):
                if present := tuple(takewhile(self._paths.__contains__, map(oids.__getitem__, [first, *rest]))):
                    copies[present] = f"{self._paths[tree]}/{first}"
        return copies

    def authors(self) -> list[tuple[str, str]]:
        """Each session that a checkpoint's commit names, with the address of that commit's author."""
        form = "--format=%ae%x00%(trailers:key=Entire-Session,valueonly,unfold,separator=%x00)"
        commits = (line.split("\0") for line in self._git.lines("rev-list", form, "--stdin", stdin=self._tips))
        return sorted(
            {(session, author) for author, *sessions in commits for session in sessions if session and author}
        )

    def metadata(self) -> Iterator[bytes]:
        oids = [oid for oid, path in self._paths.items() if path.endswith("/metadata.json")]
        return filter(None, self._git.objects(oids))

    def transcripts(self) -> Iterator[HeldFile | None]:
        """One for each of the `copies`, or None if a longer one begins with it: a checkpoint repeats its session."""
        oids = list({oid for copy in self.copies for oid in copy})
        sizes = map(int, self._git.lines("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=oids))
        size_of = dict(zip(oids, sizes, strict=True))
        lengths = {copy: sum(size_of[oid] + 1 for oid in copy) - 1 for copy in self.copies}
        copies = sorted(lengths, key=lambda copy: (-lengths[copy], copy))
        ends, beginnings = set(lengths.values()), set[bytes]()
        blobs = self._git.objects([oid for copy in copies for oid in copy])
        for copy in copies:
            content = b"\n".join(blob or b"" for blob in islice(blobs, len(copy)))
            if not content or hashlib.sha256(content).digest() in beginnings:
                yield None
                continue
            so_far = hashlib.sha256()
            for line in (stream := io.BytesIO(content)):
                so_far.update(line)
                if stream.tell() in ends:
                    beginnings.add(so_far.digest())
            name = f"{self.copies[copy]} (git blob {copy[0][:12]})"
            yield HeldFile(name, content, metadata=partial(self._metadata_of, copy[0]))
        next(blobs, None)  # to its end, where a failure of git shows
