"""What can revert and be reverted: landed commits and landed pull requests."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from sediment_assets.engine.services import Range
from sediment_assets.tables.git.commit_log import Log
from sediment_assets.tables.git.patches import Outline, Patches
from sediment_assets.tables.git.wording import essence


@dataclass(eq=False)
class Change:
    commit_sha: str | None
    pr_number: int | None
    """Null for a commit, even if it is all of a pull request."""
    span: Range | None
    """Null if the mirror lacks it."""
    commits: frozenset[str]
    """Those that it landed, or a stand-in if none is known."""
    holds: set[str]
    """Those, its branch's, and those of what was stacked on it."""
    order: tuple[int, float]
    """Its place in the log, and its time. What the mirror lacks is taken to be newer than all that it has."""
    branches: set[str]
    message: str

    @property
    def landed_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.order[1], UTC) if self.order[1] else None

    def can_undo(self, other: "Change") -> bool:
        """A revert counts on the branch where the work landed, and not inside the work itself."""
        apart = not (self.commits <= other.holds or other.commits <= self.holds)
        together = not (self.branches and other.branches) or bool(self.branches & other.branches)
        return apart and together and other.order <= self.order


class Changes:
    """The changes of one repository."""

    def __init__(self, log: Log, landings: pl.DataFrame, patches: Patches) -> None:
        self.log, self.patches, self._commits = log, patches, dict[str, Change]()
        self.pulls: dict[int, Change] = {}
        self.holders: defaultdict[str, list[Change]] = defaultdict(list)
        """The pull requests of each commit."""
        rows = {row["pr_number"]: row for row in landings.drop_nulls("landed_by").iter_rows(named=True)}
        for number, row in rows.items():
            stack = [row]
            while stack[-1]["landed_commit_sha"] not in log.landed and len(stack) <= len(rows):
                if not (under := rows.get(stack[-1]["stacked_on"])):
                    break
                stack.append(under)
            sha, arrival = row["landed_commit_sha"], stack[-1]
            texts = (commit["message"] for commit in row["commits"] or () if commit["sha"] not in log.landed)
            commits, landed_at = frozenset(row["landed_shas"] or [f"#{number}"]), arrival["decided_at"]
            self.pulls[number] = change = Change(
                commit_sha=sha,
                pr_number=number,
                span=(row["base"], sha) if sha in log.places else None,
                commits=commits,
                holds={*commits, *row["commit_shas"]},
                order=(
                    log.places.get(arrival["landed_commit_sha"], len(log.places)),
                    landed_at.timestamp() if landed_at else 0,
                ),
                branches=set(filter(None, [*log.landed.get(arrival["landed_commit_sha"], ()), arrival["base_ref"]])),
                message=essence("\n".join([row["title"] or ".", row["body"] or "", *texts])),
            )
            row["below"] = [under["pr_number"] for under in stack[1:]]
            for held in row["commit_shas"]:
                self.holders[held].append(change)
        for number, row in rows.items():
            for below in row["below"]:
                self.pulls[below].holds |= self.pulls[number].holds

    def commit(self, sha: str) -> Change:
        if sha not in self._commits:
            log, commits = self.log, frozenset(self.log.brought_by(sha))
            branches = set(log.landed[sha]).union(*(pull.branches for pull in self.holders.get(sha, ())))
            order = (log.places[sha], log.times[sha])
            self._commits[sha] = Change(
                sha, None, log.span(sha), commits, set(commits), order, branches, log.messages[sha]
            )
        return self._commits[sha]

    @cached_property
    def _shas(self) -> list[str]:
        return sorted({*self.log.places, *self.holders})

    def whole_sha(self, short: str) -> str | None:
        place = bisect_left(self._shas, short)
        found = [sha for sha in self._shas[place : place + 2] if sha.startswith(short)]
        return found[0] if len(found) == 1 else None

    @cached_property
    def outlined(self) -> dict[Change, Outline]:
        """Each commit that is no merge and each pull request, oldest first, if it changes something."""
        singles = [self.commit(sha) for sha in self.log.landed if not self.log.is_merge(sha)]
        changes = sorted([*singles, *self.pulls.values()], key=lambda change: change.order)
        outlines = self.patches.outlines(change.span for change in changes if change.span)
        return {change: outlines[change.span] for change in changes if change.span in outlines}

    def within(self, change: Change) -> list[Change]:
        """The other pull requests that are wholly part of a change."""
        pulls = dict.fromkeys(pull for sha in sorted(change.holds) for pull in self._landers.get(sha, ()))
        return [pull for pull in pulls if pull is not change and pull.commits <= change.holds]

    @cached_property
    def _landers(self) -> dict[str, list[Change]]:
        found = defaultdict(list)
        for pull in self.pulls.values():
            found[min(pull.commits)].append(pull)
        return found
