"""Which landed work was undone, how much of it, and whether that still holds."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from sediment_assets.engine.services import History, Memo
from sediment_assets.engine.table import step
from sediment_assets.facts.repositories import names_of
from sediment_assets.frames import COMMIT, Derived, derived, skipped
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Sha, Share, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.git import wording
from sediment_assets.tables.git.commit_log import Log
from sediment_assets.tables.git.patches import Lines, Patches, inverse
from sediment_assets.tables.git.wording import RevertForm
from sediment_assets.tables.outcomes.landed_changes import Change, Changes
from sediment_assets.tables.outcomes.revert_suspects import (
    CANDIDATES,
    HALF,
    NEARLY_ALL,
    Suspect,
    mirrored,
    named,
    searched,
)

_DOUBTS = pl.Schema(dict.fromkeys([*COMMIT, "reason"], pl.String()))
SKIPS = {
    "revert_without_inverse_diff": "The commit says that it reverts landed work, but its diff does not undo that.",
    "revert_of_unlanded_work": "The commit reverts one that had not landed on its branch.",
    "revert_target_unknown": "The commit calls itself a revert, but neither its words nor its diff tell of what.",
}


class Revert(Shape, schema="derived-artifacts/revert/v1", own=True):
    """Something that undid a pull request, or part of it."""

    commit_sha: Sha | None = about("The reverting commit, if known.")
    pr_number: int | None = about("The reverting pull request, if there is one.")
    reverted_at: Time | None = about("When it landed, if known.")
    form: RevertForm = about("How it names what it undoes: by id, by number, by title, or only by its diff.")
    undone_share: Share = about("How much of the pull request it undid.")
    in_force: bool = about("False once it was reverted itself, or the same patch landed again.")


@dataclass(eq=False)
class Undoing:
    by: Change
    target: Change
    form: RevertForm
    undone: Lines
    size: int
    whole: bool
    in_force: bool = False


def _measured(changes: Changes, found: Iterable[Suspect]) -> Iterator[Undoing]:
    """What the diffs bear out. Lines that had changed again before the revert are not held against a named one."""
    patches, asked = changes.patches, [s for s in dict.fromkeys(found) if s.by.can_undo(s.target)]
    spans = [span for s in asked for span in (s.by.span, s.target.span) if span]
    lines, outlines, short = patches.lines(spans), patches.outlines(spans), {}
    for by, target, form, explicit, part in asked:
        if not (by.span and target.span and by.span in lines and (theirs := lines.get(target.span))):
            if explicit:  # with no lines to count, count commits
                commits = [sha for sha in target.holds if not changes.log.is_merge(sha)]
                count = max(1, len([sha for sha in commits if (sha in target.commits) == (part in target.commits)]))
                yield Undoing(by, target, form, Counter([int(part or "0", 16)]), count, not part or count == 1)
            continue
        undone = inverse(lines[by.span]) & theirs
        undoing = Undoing(by, target, form, undone, theirs.total(), undone.total() >= NEARLY_ALL * theirs.total())
        paths = outlines[target.span].paths
        if explicit and not (part or undoing.whole) and by.span in outlines and {*paths} & {*outlines[by.span].paths}:
            # A revert that reaches every file and leaves nothing that was added may word the old lines anew.
            added = Counter({line: count for line, count in theirs.items() if line > 0})
            counted = added if added and {*paths} <= {*outlines[by.span].paths} else theirs
            short[undoing] = counted - undone, ((target.span[0], by.span[1]), paths)
        elif undone and (explicit or part or undone.total() >= HALF * min(theirs.total(), lines[by.span].total())):
            yield undoing
    drifts = patches.drifts(question for _, question in short.values())
    for undoing, (rest, question) in short.items():
        gone, left = undoing.undone.total(), (rest & drifts[question]).total()
        undoing.whole = gone >= NEARLY_ALL * (gone + left)
        if gone or undoing.whole:
            yield undoing


def _speakers(changes: Changes) -> list[Change]:
    log, landers = changes.log, {pull.commit_sha for pull in changes.pulls.values()}
    shas = (sha for sha in log.landed if wording.speaks_of_undoing(log.messages[sha]))
    # A merge of two branches repeats their names, and "revert-" may be in one.
    commits = (changes.commit(sha) for sha in shas if not log.is_merge(sha) or sha in landers)
    return [*commits, *(pull for pull in changes.pulls.values() if wording.speaks_of_undoing(pull.message))]


def _undoings(changes: Changes, names: set[str]) -> list[Undoing]:
    speakers = _speakers(changes)
    found = list(_measured(changes, (s for by in speakers for s in named(changes, by, names))))
    reverters = {undoing.by for undoing in found}
    titled = [by for by in speakers if by not in reverters and wording.speaks_of_undoing(wording.title_of(by.message))]
    found += _measured(changes, searched(changes, titled))
    reverting = {sha for undoing in found for sha in undoing.by.commits}
    spoken = {sha for by in titled for sha in by.commits}
    exact = (s for s in mirrored(changes, set(titled)) if not s.by.commits <= reverting)
    for undoing in sorted(_measured(changes, exact), key=lambda undoing: undoing.by.order):
        # To undo a revert without a word of it is to land the work again, which is no fault of the revert.
        if undoing.by.commits <= spoken or not undoing.target.commits & reverting:
            reverting |= undoing.by.commits
            found.append(undoing)
    inner = (replace(u, target=pull) for u in found if u.whole for pull in changes.within(u.target))
    return [*found, *(undoing for undoing in inner if undoing.by.can_undo(undoing.target))]


def _relands(changes: Changes, undoings: list[Undoing]) -> dict[Undoing, list[Change]]:
    """The later changes that have the patch of each target, or the inverse of its revert."""
    by_paths = defaultdict(list)
    for change, outline in changes.outlined.items():
        by_paths[outline.paths].append(change)
    wanted = [(u, u.target.span) for u in undoings if u.target.span]
    wanted += [(u, (u.by.span[1], u.by.span[0])) for u in undoings if u.by.span and u.by.span[0]]
    outlines, pairs = changes.patches.outlines(span for _, span in wanted), []
    for undoing, span in wanted:
        alike = by_paths[outlines[span].paths] if span in outlines else []
        start = bisect_right(alike, undoing.by.order, key=lambda change: change.order)
        later = (c for c in alike[start : start + CANDIDATES] if c.branches & undoing.by.branches)
        pairs += [(undoing, span, change.span, change) for change in later if change.span]
    twins = changes.patches.twins((span, other) for _, span, other, _ in pairs)
    found: dict[Undoing, list[Change]] = {undoing: [] for undoing in undoings}
    for undoing, span, other, change in pairs:
        if (span, other) in twins:
            found[undoing].append(change)
    return found


def _settle(undoings: list[Undoing], relands: dict[Undoing, list[Change]]) -> dict[Change, float]:
    """Mark those in force, and give the share of each target that they undo. Only later ones can cancel one."""
    fallen, undone, shares = set[str](), defaultdict[Change, Lines](Lines), dict[Change, float]()
    for undoing in sorted(undoings, key=lambda undoing: undoing.by.order, reverse=True):
        target, restored = undoing.target, any(not change.commits <= fallen for change in relands[undoing])
        undoing.in_force = not (restored or undoing.by.commits <= fallen)
        if undoing.in_force and shares.get(target) != 1:
            undone[target] |= undoing.undone
            share = undone[target].total() / undoing.size
            shares[target] = 1.0 if undoing.whole or share >= NEARLY_ALL else share
            fallen |= target.holds if shares[target] == 1 else set()
    return shares


def _rows(changes: Changes, undoings: list[Undoing]) -> Iterator[Row]:
    shares = _settle(undoings, _relands(changes, undoings))
    for undoing in undoings:
        by, target = undoing.by, undoing.target
        holders = (pull.pr_number for pull in changes.holders.get(by.commit_sha or "", ()))
        yield {
            "target_pr": target.pr_number,
            "target_sha": target.commit_sha,
            "held": sorted(target.holds),
            "commit_sha": by.commit_sha,
            "pr_number": by.pr_number or next(holders, None),
            "reverted_at": by.landed_at,
            "form": undoing.form,
            "undone_share": 1.0 if undoing.whole else round(undoing.undone.total() / undoing.size, 6),
            "in_force": undoing.in_force,
            "total_share": round(shares.get(target, 0), 6),
        }


def _doubts(changes: Changes, undoings: list[Undoing], names: set[str]) -> Iterator[tuple[str, str]]:
    """Each commit that calls itself a revert and counts against nothing, and why."""
    resolved = {undoing.by.commit_sha for undoing in undoings}
    for by in _speakers(changes):
        if by.commit_sha and not by.pr_number and by.commit_sha not in resolved:
            claimed = [claim.target for claim in wording.claims(by.message, names) if claim.explicit]
            shas = [changes.whole_sha(target) for target in claimed if isinstance(target, str)]
            if any(s.explicit and by.can_undo(s.target) for s in named(changes, by, names)):
                yield by.commit_sha, "revert_without_inverse_diff"
            elif any(shas):
                yield by.commit_sha, "revert_of_unlanded_work"
            elif shas or wording.is_revert_title(wording.title_of(by.message)):
                yield by.commit_sha, "revert_target_unknown"


class RevertedChange(Revert):
    repository: str
    target_pr: int | None
    target_sha: str | None
    held: list[str]
    total_share: float


@step(RevertedChange, scope="repository", skips=SKIPS)
def reverts(
    landings: pl.DataFrame,
    commit_log: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
    history: History,
    memo: Memo,
) -> Derived:
    """Each revert and what it undoes: a commit or, with `target_pr`, a pull request, and the commits `held` by that.

    `total_share` is how much of that target all the reverts in force undo.
    """
    known = [frame.select("repository", "repo") for frame in (repositories, landings)]
    slugs, rows, doubts = pl.concat([*known, names_of(repository_evidence, repository_renames)]), [], []
    for repository in sorted({*landings["repository"], *commit_log["repository"].unique()}):
        patches, names = Patches(repository, history, memo), set(slugs.filter(repository=repository)["repo"])
        changes = Changes(Log(commit_log, repository), landings.filter(repository=repository), patches)
        undoings = _undoings(changes, names)
        rows += [row | {"repository": repository} for row in _rows(changes, undoings)]
        doubts += [(repository, *doubt) for doubt in _doubts(changes, undoings, names)]
    explicitness = pl.col("form").cast(pl.Enum(get_args(RevertForm)))
    order = ["repository", explicitness, "reverted_at", "target_pr", "target_sha", pl.exclude("held")]
    found = pl.DataFrame(rows, schema_of(RevertedChange)).sort(order)
    return derived(found, skipped(pl.DataFrame(doubts, _DOUBTS, orient="row"), "commit"))
