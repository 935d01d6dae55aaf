"""Which change may have undone which: by what its message names, or by its diff."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sediment_assets.tables.git import wording
from sediment_assets.tables.git.patches import Lines, inverse
from sediment_assets.tables.git.wording import RevertForm
from sediment_assets.tables.outcomes.landed_changes import Change, Changes

NEARLY_ALL, MOST, HALF = 0.9, 2 / 3, 0.5
PER_PATH, CANDIDATES = 20, 40
"""How many earlier commits of each of its files a revert that names nothing is compared with, and how many in all."""
SILENT_SECONDS = 30 * 86_400
"""Later than this, deleting a file that was added is housekeeping, unless the message says that it is a revert."""


class Suspect(NamedTuple):
    by: Change
    target: Change
    form: RevertForm
    explicit: bool
    """Whether to believe it where there is no diff."""
    part: str | None = None
    """The commit that is meant, if the target is a pull request with others too."""


def _of_commit(changes: Changes, by: Change, sha: str, form: RevertForm, explicit: bool) -> Iterator[Suspect]:
    """The commit, and its pull requests. That of a squash has commits that never landed themselves."""
    if sha in changes.log.landed:
        yield Suspect(by, changes.commit(sha), form, explicit)
    for pull in changes.holders.get(sha, ()):
        is_all = (sha in changes.log.places and pull.span == changes.log.span(sha)) or pull.commits == {sha}
        yield Suspect(by, pull, form, explicit, None if is_all else sha)


def _of_change(changes: Changes, by: Change, target: Change, form: RevertForm, explicit: bool) -> Iterator[Suspect]:
    if target.commit_sha and not target.pr_number:
        return _of_commit(changes, by, target.commit_sha, form, explicit)
    return iter([Suspect(by, target, form, explicit)])


def named(changes: Changes, by: Change, names: set[str]) -> Iterator[Suspect]:
    for form, target, explicit in wording.claims(by.message, names):
        if isinstance(target, str) and (sha := changes.whole_sha(target)):
            yield from _of_commit(changes, by, sha, form, explicit)
        elif isinstance(target, int) and target in changes.pulls:
            yield Suspect(by, changes.pulls[target], form, explicit)


def _candidates(changes: Changes, speakers: list[Change]) -> dict[Change, dict[Change, RevertForm]]:
    """Newest first: what has the quoted title, and then the commits with the most files in common."""
    outlines, by_title, by_path = changes.outlined, defaultdict(list), defaultdict(list)
    for change, outline in outlines.items():
        by_title[wording.bare(wording.title_of(change.message))].append(change)
        for path in () if change.pr_number else outline.paths:
            by_path[path].append(change)
    spoken = changes.patches.outlines(by.span for by in speakers if by.span)
    found: dict[Change, dict[Change, RevertForm]] = {}
    for by, paths in ((by, spoken[by.span].paths) for by in speakers if by.span in spoken):
        title, shared = wording.quoted(wording.title_of(by.message)), Counter[Change]()
        for path in paths:
            end = bisect_left(by_path[path], by.order, key=lambda change: change.order)
            shared.update(filter(by.can_undo, by_path[path][max(0, end - PER_PATH) : end]))
        overlap = {c: (count / (len(paths) + len(outlines[c].paths) - count), c.order) for c, count in shared.items()}
        close = sorted(overlap, key=overlap.__getitem__)[-CANDIDATES:]
        titled = list(filter(by.can_undo, by_title[wording.bare(title)]))[-PER_PATH:] if title else []
        found[by] = dict.fromkeys(reversed(titled), "title")
        for change in sorted(close, key=lambda change: change.order, reverse=True):
            found[by].setdefault(change, "inverse_diff")
    return found


def searched(changes: Changes, speakers: list[Change]) -> Iterator[Suspect]:
    """For reverts that name nothing: the earlier changes whose inverse is most of their diff."""
    candidates = _candidates(changes, speakers) if speakers else {}
    lines = changes.patches.lines(c.span for by, listed in candidates.items() for c in (by, *listed) if c.span)
    for by, listed in candidates.items():
        left = inverse(lines.get(by.span or (None, ""), Lines()))
        size, found = left.total(), []
        for target, form in listed.items():
            theirs = lines.get(target.span or (None, ""), Lines())
            common = (left & theirs).total()
            if common and (
                common >= MOST * size or common >= (HALF if form == "title" else NEARLY_ALL) * theirs.total()
            ):
                left -= theirs
                found.append((target, form))
        for target, form in found:
            if form == "title" or size - left.total() >= MOST * size:
                yield from _of_change(changes, by, target, form, False)


def mirrored(changes: Changes, speakers: set[Change]) -> Iterator[Suspect]:
    """Changes that put each file back exactly as it was before another, whatever their messages say."""
    latest: dict[str, list[Change]] = defaultdict(list)
    for by, outline in changes.outlined.items():
        target = next(filter(by.can_undo, reversed(latest[outline.backward][-PER_PATH:])), None)
        if target and (by in speakers or by.order[1] - target.order[1] <= SILENT_SECONDS):
            yield from _of_change(changes, by, target, "inverse_diff", True)
        latest[outline.forward].append(by)
