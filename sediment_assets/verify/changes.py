"""The commits to verify, each with the three sets of files that may be run for it."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from sediment_assets.errors import InputError
from sediment_assets.facts.suites import Recipe
from sediment_assets.shapes.text import fingerprint
from sediment_assets.tables.git.roles import role_of
from sediment_assets.verify.bench import with_tests_of
from sediment_assets.verify.recipes import Given, Project, recipe_of
from sediment_resources.mirror.command import Git
from sediment_resources.mirror.trees import Tree, tree_of


class Side(NamedTuple):
    """Some files and a recipe. Sides that have the same of both have one `subject`, and share their runs."""

    subject: str
    commit_sha: str
    tests_from: str | None
    recipe: Recipe
    tests: frozenset[str]
    """The paths of its test files."""


class Change(NamedTuple):
    commit_sha: str
    parent_sha: str | None
    passed_over: str | None
    """Why it is not run at all."""
    paths: frozenset[str] = frozenset()
    """The files that it changes."""
    after: Side | None = None
    before: Side | None = None
    base: Side | None = None
    """The parent, with the commit's tests and recipe."""


def changes_of(git: Git, commits: Sequence[str], given: Given) -> list[Change]:
    if absent := git.missing(commits):
        raise InputError(
            f"no branch of the clone holds {min(absent)}; put one there with `git branch NAME {min(absent)}`"
        )
    tree, blob = lru_cache(4)(partial(tree_of, git)), cache(lambda oid: b"".join(filter(None, git.objects([oid]))))

    def side(files: Tree, commit: str) -> Side | None:
        recipe = recipe_of(Project(files, lambda path: blob(files[path][1])), given)
        tests = frozenset(path for path in files if role_of(path) == "test")
        return Side(fingerprint(files, recipe.model_dump()), commit, None, recipe, tests) if recipe else None

    def change(commit: str, parent: str | None = None, *others: str) -> Change:
        if others:
            return Change(commit, parent, "merge")
        new, old = tree(commit), tree(parent) if parent else {}
        paths = frozenset(path for path, _ in new.items() ^ old.items())
        if all(role_of(path) == "prose" for path in paths) and not given.test:
            return Change(commit, parent, "only_prose")
        if not (after := side(new, commit)):
            return Change(commit, parent, "no_tests")
        if not parent:
            return Change(commit, None, None, paths, after)
        files = with_tests_of(old, new)
        subject = fingerprint(files, after.recipe.model_dump())
        base = after._replace(subject=subject, commit_sha=parent, tests_from=commit)
        return Change(commit, parent, None, paths, after, side(old, parent), base)

    listed = git.lines("rev-list", "--no-walk=unsorted", "--parents", "--stdin", stdin=commits)
    return [change(*line.split()) for line in listed]
