"""What ranges of commits change, in a form in which one can be compared with another."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from sediment_assets.engine.services import History, Memo, Range
from sediment_assets.shapes.text import fingerprint
from sediment_assets.tables.git.diffs import RANGE

_KEY = pl.Schema(dict.fromkeys(RANGE, pl.String()))
OUTLINES = pl.Schema(_KEY | {"paths": pl.List(pl.String), "forward": pl.String(), "backward": pl.String()})
LINES = pl.Schema(_KEY | {"lines": pl.List(pl.Int64)})
_HEADER = re.compile(rb"^diff --git .*\n(?:(?!@@|diff --git ).*\n)*", re.MULTILINE)
_WORD = re.compile(rb"[\w\x80-\xff]")

Lines = Counter[int]
"""The lines that a change adds, by hash, and those that it removes, by the hash's negative. Moved ones cancel out."""


class Outline(NamedTuple):
    """A change, without reading a file."""

    paths: tuple[str, ...]
    forward: str
    """A hash of its files before and after."""
    backward: str
    """The `forward` of its exact inverse."""


def _hashes(lines: Iterable[bytes]) -> Lines:
    """Spacing is ignored, and so are lines of mere punctuation, which any two changes share."""
    return Counter(zlib.crc32(b"".join(line.split())) + 1 for line in lines if _WORD.search(line))


def inverse(lines: Lines) -> Lines:
    return Counter({-line: count for line, count in lines.items()})


def _net(added: Lines, removed: Lines) -> Lines:
    return (added - removed) + inverse(removed - added)


class Patches:
    """The changes of one repository. Ask for many ranges at once. One that git cannot read is left out."""

    def __init__(self, repository: str, history: History, memo: Memo) -> None:
        self._repository, self._history, self._memo = repository, history, memo

    def _rows(
        self, name: str, ranges: Iterable[Range], schema: pl.Schema, read: Callable[[list[Range]], Iterator[Any]]
    ) -> Iterable[Any]:
        def compute(new: pl.DataFrame) -> pl.DataFrame:
            rows = [(self._repository, *span, *values) for span, *values in read(new.select("base", "head").rows())]
            return pl.DataFrame(rows, schema, orient="row")

        keys = pl.DataFrame([(self._repository, *span) for span in ranges], _KEY, orient="row")
        return self._memo(name, keys, schema, compute).iter_rows()

    def outlines(self, ranges: Iterable[Range]) -> dict[Range, Outline]:
        """Of those that change something."""

        def read(spans: list[Range]) -> Iterator[Any]:
            for span, files in self._history.changes(self._repository, spans):
                if files is not None:
                    swapped = [(path, new, old) for path, old, new in files]
                    yield span, [path for path, *_ in files], fingerprint(files), fingerprint(swapped)

        rows = self._rows("change_outlines", ranges, OUTLINES, read)
        return {(base, head): Outline(tuple(paths), *hashes) for _, base, head, paths, *hashes in rows if paths}

    def lines(self, ranges: Iterable[Range]) -> dict[Range, Lines]:
        def read(spans: list[Range]) -> Iterator[Any]:
            for span, patch, missing in self._history.diffs(self._repository, spans):
                if patch is not None and not missing:
                    body = _HEADER.sub(b"", patch).split(b"\n")
                    added, removed = (_hashes(line[1:] for line in body if line[:1] == sign) for sign in (b"+", b"-"))
                    yield span, list(_net(added, removed).elements())

        return {
            (base, head): Counter(lines) for _, base, head, lines in self._rows("changed_lines", ranges, LINES, read)
        }

    def twins(self, pairs: Iterable[tuple[Range, Range]]) -> set[tuple[Range, Range]]:
        """The pairs that change the same lines of the same files, as those with one patch id do."""
        pairs = set(pairs)
        outlines = self.outlines(span for pair in pairs for span in pair)
        alike = {(a, b) for a, b in pairs if a in outlines and b in outlines and outlines[a].paths == outlines[b].paths}
        same = {(a, b) for a, b in alike if outlines[a].forward == outlines[b].forward}
        lines = self.lines(span for pair in alike - same for span in pair)
        return same | {(a, b) for a, b in alike - same if lines.get(a) and lines[a] == lines.get(b)}

    def drifts(self, asked: Iterable[tuple[Range, tuple[str, ...]]]) -> dict[tuple[Range, tuple[str, ...]], Lines]:
        """How some files differ between two commits, which may be too far apart to compare whole."""
        asked = set(asked)
        places = list({(sha, path) for span, paths in asked for sha in span if sha for path in paths})
        files: dict[tuple[str | None, str], Lines] = {}
        for holders, content in self._history.files(self._repository, places) if places else ():
            files |= dict.fromkeys(holders, _hashes(() if b"\0" in (content or b"") else (content or b"").split(b"\n")))

        def held(sha: str | None, paths: tuple[str, ...]) -> Lines:
            total = Lines()
            for path in paths:
                total.update(files.get((sha, path)))
            return total

        return {((base, head), paths): _net(held(head, paths), held(base, paths)) for (base, head), paths in asked}
