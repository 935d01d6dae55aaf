"""The files that Entire keeps in a repository: transcripts, and which sessions each checkpoint holds."""

import hashlib
import io
import re
from collections.abc import Iterator, Mapping

from sediment_resources.inputs import HeldFile
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.command import Git

FETCH = "`git fetch origin 'refs/entire/*:refs/entire/*' 'refs/heads/entire/*:refs/remotes/origin/entire/*'`"
"""`git clone` leaves the first behind, and with `--single-branch` the second too."""
_REF = re.compile(r"refs/(?:heads/|remotes/[^/]+/)?entire/checkpoints/")
_TRANSCRIPT = re.compile(r"(?:full\.(?:jsonl|log)|raw_transcript|agent-[^/]*\.jsonl)(?:\.\d+)?$")


def uses_entire(clone: Clone) -> bool:
    """Whether a commit names a checkpoint."""
    asked = ("--max-count=1", "--grep=Entire-Checkpoint:", "--stdin")
    return bool(clone.git.lines("rev-list", *asked, stdin=clone.refs().values()))


class Checkpoints:
    """Each layout that Entire has had uses the same file names, so they are found by those alone."""

    def __init__(self, git: Git, refs: Mapping[str, str]) -> None:
        tips = [oid for name, oid in refs.items() if _REF.match(name)]
        listed = git.lines("rev-list", "--objects", "--no-walk", "--missing=print", "--stdin", stdin=tips)
        self._git, self._paths = git, dict(line.split(" ", 1) for line in listed if " " in line)
        self.missing = sum(line.startswith("?") for line in listed)
        """How many of their files a partial clone lacks."""
        self.copies = [oid for oid, path in self._paths.items() if _TRANSCRIPT.search(path)]

    def metadata(self) -> Iterator[bytes]:
        oids = [oid for oid, path in self._paths.items() if path.endswith("/metadata.json")]
        return filter(None, self._git.objects(oids))

    def transcripts(self) -> Iterator[HeldFile | None]:
        """One for each of the `copies`, or None if a longer one begins with it: a checkpoint repeats its session."""
        sizes = map(int, self._git.lines("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=self.copies))
        size_of = dict(zip(self.copies, sizes, strict=True))
        oids, ends, beginnings = sorted(size_of, key=lambda oid: (-size_of[oid], oid)), set(size_of.values()), set()
        for oid, content in zip(oids, self._git.objects(oids), strict=True):
            if not content or hashlib.sha256(content).digest() in beginnings:
                yield None
                continue
            so_far = hashlib.sha256()
            for line in (stream := io.BytesIO(content)):
                so_far.update(line)
                if stream.tell() in ends:
                    beginnings.add(so_far.digest())
            yield HeldFile(f"{self._paths[oid]} (git blob {oid[:12]})", content)
