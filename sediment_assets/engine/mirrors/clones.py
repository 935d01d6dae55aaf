"""Which repository a clone is of. Its history decides, since folders and names change hands.

Each clone has a mirror of its own, which follows it through moves and renames, and never takes in another history.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from sediment_assets.engine.generations import MirrorState
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.mirrors.states import last_mirrors, mended_state
from sediment_assets.facts.repositories import CLONE, imported_clones
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import unescape
from sediment_resources.errors import ResourceError
from sediment_resources.mirror.clone import Clone, NoClone, shallow_commits
from sediment_resources.mirror.command import Git
from sediment_resources.mirror.fetched import as_in_clone
from sediment_resources.mirror.mirrors import Mirrors
from sediment_resources.mirror.origin import LOCAL, SIDES, USUAL_BRANCHES, default_branch, default_tips, name_of


@dataclass
class Line:
    """The default branch of a clone or a mirror: its tip on each side, and what they reach."""

    git: Git
    tips: dict[str, str]

    @cached_property
    def commits(self) -> set[str]:
        return set(self.git.lines("rev-list", "--stdin", stdin=self.tips.values())) if self.tips else set()

    @cached_property
    def roots(self) -> set[str]:
        """Where it began, and not where the histories began that were merged into it."""
        return set(self.git.lines("rev-list", "--first-parent", "--max-parents=0", "--stdin", stdin=self.tips.values()))

    @property
    def shows_its_start(self) -> bool:
        return bool(self.tips) and not shallow_commits(self.git)


@dataclass
class Imported:
    """An imported clone: what its newest registration says, and what its mirror held at the last refresh."""

    mirrors: Mirrors
    key: str
    host: str
    repo: str
    folder: Path
    names: list[str]
    """The key of each name that it has had, the present one last."""
    state: MirrorState

    @cached_property
    def line(self) -> Line:
        return Line(self.mirrors.git(self.key), default_tips(self.state.refs or {}, self.state.default_branch))

    def is_called(self, name: tuple[str, str]) -> bool:
        return name in ((self.host, self.repo), (self.host, re.sub(r"~\d+$", "", self.repo)))

    def shares_commits(self, line: Line) -> bool:
        return not self.mirrors.exists(self.key) or bool(line.commits - self.line.git.missing(line.commits))

    def is_within(self, clone: Clone) -> bool:
        """Whether the clone has the commits at which the default branch last stood, if only in its reflog."""
        return not (self.line.tips and clone.git.missing(self.line.tips.values()))

    def goes_on_in(self, clone: Clone) -> bool:
        """Whether the clone may update the mirror. Under the old name, it may have rewritten its history."""
        if self.is_within(clone):
            return True
        if not self.is_called(name_of(clone)):
            return False
        line, unseen = _line_of(clone), clone.git.missing(self.line.tips.values())
        # One that is merely behind, and has never had the later commits, is a second clone: it has withdrawn nothing.
        behind = (line.tips.get(side) in self.line.commits for side, tip in self.line.tips.items() if tip in unseen)
        return not (self.mirrors.exists(self.key) and any(behind)) and self.shares_commits(line)

    def clone(self) -> Clone:
        """The clone in its folder, which must be one that may update the mirror."""
        if not self.goes_on_in(clone := Clone.at(self.folder)):
            raise ResourceError(f"{self.folder} holds another repository or clone now; `sediment import` adds that one")
        return clone

    @cached_property
    def occupant(self) -> Clone | None:
        """The clone that is in its folder now."""
        try:
            return Clone.at(self.folder)
        except NoClone:
            return None


def _line_of(clone: Clone) -> Line:
    return Line(clone.git, default_tips(clone.refs(), default_branch(clone)))


def imported(store: Store, facts: Facts) -> dict[str, Imported]:
    """By their mirrors' keys, the newest first."""
    found, states = {}, last_mirrors(store)
    for row in imported_clones(facts.visible("clone_registrations").collect()).iter_rows(named=True):
        key, folder = row["repository"], Path(unescape(row["path"]))
        state = mended_state(store, key, states.get(key), row["default_branch"])
        found[key] = Imported(store.mirrors, key, row["host"], row["repo"], folder, row["names"], state)
    return found


def _earlier_self(clone: Clone, name: tuple[str, str], known: Collection[Imported]) -> Imported | None:
    """The import that this one continues: of the same folder, or of one that the clone has left."""
    alike = [each for each in known if each.folder == clone.path or each.is_called(name) or each.line.tips]
    alike = [each for each in alike if each.goes_on_in(clone)]
    stayed = (each for each in alike if each.occupant and each.occupant.git.git_dir == clone.git.git_dir)
    left = (each for each in alike if not (each.occupant and each.goes_on_in(each.occupant)))
    return next(chain(stayed, (each for each in left if each.is_within(clone))), None)


def _free_name(clone: Clone, host: str, repo: str, others: Collection[Imported]) -> str:
    """Its own, unless an unrelated repository has had it. Then it gets a number."""
    line = _line_of(clone)

    def is_kin(other: Imported) -> bool:
        if host != LOCAL and (other.host, other.repo) == (host, repo):  # a forge has one repository of a name
            return True
        return not (line.shows_its_start and other.line.shows_its_start) or other.shares_commits(line)

    def is_free(name: str) -> bool:
        holders = [other for other in others if f"{CLONE}{host} {name}" in other.names]
        return not holders or any(map(is_kin, holders))

    return next(filter(is_free, chain([repo], (f"{repo}~{number}" for number in count(2)))))


def placed(store: Store, registration: Row) -> Row:
    """A registration with the `mirror` that is to hold the clone, and a name that no stranger has."""
    clone, host, repo = Clone.at(Path(registration["path"])), registration["host"], registration["repo"]
    known = imported(store, facts := store.facts())
    taken = set(imported_clones(facts.stored("clone_registrations").collect())["repository"])
    earlier = _earlier_self(clone, (host, repo), known.values())
    if earlier and earlier.is_called((host, repo)):
        repo = earlier.repo
    else:
        repo = _free_name(clone, host, repo, [other for other in known.values() if other is not earlier])
    keys = chain([name := f"{CLONE}{host} {repo}"], (f"{name}#{number}" for number in count(2)))
    mirror = earlier.key if earlier else next(key for key in keys if key not in taken)
    return registration | {"repo": repo, "mirror": mirror}


def _have_one_history(one: Imported, other: Imported) -> bool:
    """Forks, and projects of one template, share a start too. But each has gone on to commits that the other lacks."""
    shared = one.line.commits & other.line.commits
    caught_up = not shared.isdisjoint([*one.line.tips.values(), *other.line.tips.values()])
    copied = len(shared) > 1 and LOCAL in (one.host, other.host)  # no origin says what they have in common
    if not (caught_up or copied):
        return False
    return not (one.line.shows_its_start and other.line.shows_its_start) or bool(one.line.roots & other.line.roots)


def repositories_of(clones: Collection[Imported], on_forge: Collection[str]) -> dict[str, str]:
    """The repository of each mirror. Clones that have shared a name, or have one history, are one repository.

    It takes a name that has an origin, is still in use and has the most history. Two names that are each `on_forge`
    number their pull requests apart, so history alone does not join them.
    """
    if len({clone.names[-1] for clone in clones}) < 2:
        return {clone.key: clone.names[-1] for clone in clones}
    former, groups = {name for clone in clones for name in clone.names[:-1]}, list[list[Imported]]()

    def rank(clone: Imported) -> tuple[bool, bool, int]:
        return clone.host == LOCAL, clone.names[-1] in former, -len(clone.line.commits)

    def is_on_forge(group: list[Imported]) -> bool:
        return any(name in on_forge for clone in group for name in clone.names)

    for clone in clones:
        named = [group for group in groups if any({*clone.names} & {*other.names} for other in group)]
        groups = [*(group for group in groups if group not in named), sorted(chain(*named, [clone]), key=rank)]
    joined: list[list[Imported]] = []
    for group in sorted(groups, key=lambda group: rank(group[0])):
        open_to = (other for other in joined if not (is_on_forge(group) and is_on_forge(other)))
        if kin := next((other for other in open_to if any(_have_one_history(other[0], c) for c in group)), None):
            kin += group
        else:
            joined.append(group)
    return {clone.key: group[0].names[-1] for group in joined for clone in group}


def _defaults(parts: Mapping[str, MirrorState]) -> dict[str, str]:
    """Each clone's default branch, unless it is an unusual one that another clone has and does not take for it."""
    clones = {key: state for key, state in parts.items() if key.startswith(CLONE) and state.refs}

    def is_overruled(branch: str) -> bool:
        others = (state.refs or () for state in clones.values() if state.default_branch != branch)
        return branch not in USUAL_BRANCHES and any(side + branch in refs for refs in others for side in SIDES)

    return {
        key: branch for key, state in clones.items() if (branch := state.default_branch) and not is_overruled(branch)
    }


def as_one_mirror(parts: Mapping[str, MirrorState]) -> tuple[bool, str | None, str | None]:
    """Whether a repository is mirrored, its default branch, and why it is not up to date."""
    first = next(iter(parts.values()))
    errors = (state.error for key, state in parts.items() if key.startswith(CLONE) and state.error)
    mirrored = any(state.refs is not None for state in parts.values())
    return mirrored, next(iter(_defaults(parts).values()), first.default_branch), next(errors, first.error)


def refs_of(parts: Mapping[str, MirrorState]) -> dict[str, dict[str, str]]:
    """The refs of a repository's mirrors. Where one has the default branch under another name, it gets this one too."""
    found = {key: as_in_clone(state.refs) for key, state in parts.items() if state.refs is not None}
    _, name, _ = as_one_mirror(parts)
    for key, branch in _defaults(parts).items():
        for side, oid in default_tips(found[key], branch).items():
            if found[key].get(f"{side}{name}") != oid:
                found[key][f"{side}{name}~renamed"] = oid
    return found
