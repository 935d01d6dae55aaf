"""The lines that commits added to some files."""

import os
import re
from collections.abc import Container, Iterator

from sediment_resources.mirror.clone import Clone

_ENTRY = re.compile(rb"(?:^|(?<=\0))(\d+)\0|:\d+ 100\d+ (\w+) (\w+) \w\0([^\0]*)\0")


def additions(clone: Clone, paths: Container[str], since: float) -> Iterator[tuple[str, int, set[str]]]:
    """Each change to one of the paths on any branch: its path, its time, and the lines that the file lacked before."""
    git, tips = clone.git, [oid for name, oid in clone.refs().items() if not re.search("/entire/|^refs/notes", name)]
    commits = git.lines("rev-list", f"--max-age={max(int(since), 0)}", "--stdin", stdin=tips)
    listing = git.run("diff-tree", "--stdin", "--root", "-r", "-z", "--format=%ct", stdin=commits)
    time, changes = 0, []
    for stamp, old, new, path in _ENTRY.findall(listing):
        if stamp:
            time = int(stamp)
        elif os.fsdecode(path) in paths:
            changes.append((os.fsdecode(path), time, old.decode(), new.decode()))
    blobs = git.objects([oid for *_, old, new in changes for oid in (old, new)])
    for path, time, *_ in changes:
        before, after = (set((next(blobs) or b"").decode(errors="replace").split("\n")) for _ in range(2))
        yield path, time, after - before
