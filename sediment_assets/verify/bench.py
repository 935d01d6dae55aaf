"""Run a recipe on some files of a repository, in the sandbox. Both `verify` and `grade` work here."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.facts.suites import Ending, Recipe
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.text import fingerprint
from sediment_assets.tables.git.roles import is_test, names_dependencies
from sediment_assets.verify import environments
from sediment_assets.verify.environments import CACHE, ENV, WORK
from sediment_assets.verify.reports import Verdict, read_report
from sediment_resources.mirror.command import Git
from sediment_resources.mirror.trees import Tree, check_out, drafting, patched, tree_of
from sediment_resources.sandbox import host
from sediment_resources.sandbox.kinds import Job, Mount, Sandbox, find_sandbox
from sediment_resources.sandbox.limits import Exit
from sediment_resources.settings import without_credentials

REPORT_BYTES = 64 * 2**20


class PatchRefused(InputError):
    """Git cannot apply the patch."""


class Outcome(NamedTuple):
    ending: Ending
    tests: dict[str, Verdict]
    """Empty unless it finished. A test whose file could not be loaded is absent."""
    output: str
    exit_status: int | None = None


class _Stopped(Exception):
    """Its arguments are an ending, and the output so far."""


def with_tests_of(tree: Tree, other: Tree) -> Tree:
    """The tree with the other's tests and test configuration, and none of its own."""
    tests = {path: entry for path, entry in other.items() if is_test(path)}
    return {path: entry for path, entry in tree.items() if not is_test(path)} | tests


def _packages(tree: Tree) -> list[str]:
    """The project's own. A later release that this machine has installed would give away the answer to a task."""
    return [found[1] for path in tree if (found := re.fullmatch(r"(?:src/)?(\w+)/__init__\.py", path))]


@dataclass
class _Copy:
    """A work copy in a scratch folder, and the environment that it runs in."""

    sandbox: Sandbox
    recipe: Recipe
    scratch: Path
    env: Path
    kept: list[str] = field(default_factory=list)
    hidden: Sequence[str] = ()

    @property
    def work(self) -> Mount:
        return Mount(self.scratch / "work", WORK)

    def _run(self, command: str, failure: Ending | None, cache: Path | None = None, only: Sequence[str] = ()) -> Exit:
        """With a `cache` for packages it is the set-up, which alone has the network and may write to `env`."""
        env, tmp = Mount(self.env, ENV, writable=bool(cache)), Mount(self.scratch / "tmp", "/tmp")
        home = Mount(self.env / "home" if cache else self.scratch / "home", "/home/sandbox")
        caches, out = Mount(cache or self.scratch / "cache", CACHE), Mount(self.scratch / "out", "/out")
        mounts, seen = [self.work, env, tmp, home, caches, out], self.sandbox.seen
        for mount in mounts:
            mount.outside.mkdir(parents=True, exist_ok=True)
        variables = environments.variables(seen(env), seen(caches), seen(home), self.sandbox.search_path)
        variables |= {"TMPDIR": seen(tmp), "JUNIT_XML": f"{seen(out)}/junit.xml"}
        mounts += environments.kept_mounts(self.work.outside, self.env, self.kept, self.scratch)
        job = Job(command, only, mounts, variables, online=bool(cache), hidden=self.hidden)
        ended = self.sandbox.run(job, " ".join(self.recipe.model_dump().values()))
        if ending := ended.excess or (failure if ended.status else None):
            raise _Stopped(ending, ended.output)
        return ended

    def set_up(self, cache: Path) -> None:
        if self.recipe.setup:
            self._run(self.recipe.setup, "setup_failed", cache)

    def test(self, tree: Tree, only: Sequence[str]) -> Outcome:
        (home := self.scratch / "home").mkdir()
        for installed in () if (self.env / "home").is_symlink() else (self.env / "home").glob("*"):
            (home / installed.name).symlink_to(f"{self.sandbox.seen(Mount(self.env, ENV))}/home/{installed.name}")
        if self.recipe.build:
            self._run(self.recipe.build, "build_failed")
        status, _, output = self._run(self.recipe.test, None, only=only)
        tests = self._reported(tree, output)
        if not tests and status and only:  # some runners report nothing of a file that they cannot load
            tests = dict.fromkeys(only, "failed")
        if not tests:
            raise _Stopped("no_report", f"{output}\nthe command wrote no test to $JUNIT_XML")
        return Outcome("finished", tests, output, status)

    def _reported(self, tree: Tree, output: str) -> dict[str, Verdict]:
        if (report := self.scratch / "out" / "junit.xml").is_symlink() or not report.is_file():
            return {}
        if report.stat().st_size > REPORT_BYTES:
            raise _Stopped("too_much_output", output)
        try:
            return read_report(report.read_bytes(), tree, self.sandbox.seen(self.work))
        except (SyntaxError, ValueError, LookupError, RecursionError) as error:
            raise _Stopped("no_report", f"{output}\n$JUNIT_XML cannot be read: {error}") from None


@dataclass(frozen=True)
class Bench:
    """One repository's mirror, a sandbox, and the folder of its environments. Threads and processes may share it."""

    git: Git
    sandbox: Sandbox
    folder: Path

    @classmethod
    def of(cls, store: Store, mirror: str) -> "Bench":
        if not store.mirrors.exists(mirror):
            raise InputError(f"the mirror of {mirror} is not in {store.mirrors.folder}; run `sediment build`")
        git, cache = store.mirrors.git(mirror), store.settings.verify_cache or user_cache_path("sediment") / "verify"
        return cls(git, find_sandbox(store.settings), cache.expanduser().resolve() / git.git_dir.stem)

    def run(
        self,
        commit: str,
        recipe: Recipe,
        *,
        tests_from: str | None = None,
        patch: bytes = b"",
        only: Sequence[str] = (),
    ) -> Outcome:
        """Test a commit with the patch applied, and then with the tests of `tests_from` in place of its own."""
        with drafting(self.git) as git, TemporaryDirectory(prefix="sediment-", ignore_cleanup_errors=True) as scratch:
            own = tree_of(git, commit)
            if (tree := patched(git, own, patch) if patch.strip() else own) is None:
                raise PatchRefused(f"the patch does not apply to {commit}")
            if tests_from:
                tests = tree_of(git, tests_from)
                own, tree = with_tests_of(own, tests), with_tests_of(tree, tests)
            copy = _Copy(self.sandbox, recipe, Path(scratch).resolve(), Path(scratch, "env").resolve())
            check_out(git, tree, copy.work.outside)
            try:
                if shared := self._shared(own, recipe):
                    copy.env, copy.kept = shared
                else:
                    copy.set_up(self.folder / "packages")
                copy.hidden = _packages(own)
                outcome = copy.test(tree, only)
            except _Stopped as stop:
                outcome = Outcome(stop.args[0], {}, stop.args[1])
        return outcome._replace(output=without(without_credentials(outcome.output), secrets))

    def _shared(self, tree: Tree, recipe: Recipe) -> tuple[Path, list[str]] | None:
        """The environment for these lock files, with the paths that it keeps, unless each run needs its own."""
        if self.sandbox.kind == "none" or not recipe.setup:  # without mounts, an install names the copy that made it
            return None
        locks = sorted(entry for entry in tree.items() if names_dependencies(entry[0]))
        tools = self.sandbox.image or [str(path) for path in host.tools(recipe.setup)]
        place = self.folder / fingerprint(locks, recipe.setup, bool(recipe.build), tools)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(place.with_suffix(".lock")):
            if not (record := place / "ready.json").exists():
                (draft := place / "ready.new").write_text(json.dumps(self._make(tree, recipe, place)))
                draft.rename(record)
        kept = json.loads(record.read_text())
        return None if kept is None else (place / "env", kept)

    def _make(self, tree: Tree, recipe: Recipe, place: Path) -> list[str] | None:
        """None if what the set-up left depends on the source: with it, another commit would test this one's code."""
        shutil.rmtree(place, ignore_errors=True)
        copy = _Copy(self.sandbox, recipe, place / "scratch", place / "env")
        try:
            check_out(self.git, tree, work := copy.work.outside)
            before = environments.stamps(work)
            copy.set_up(self.folder / "packages")
            kept = environments.keep_dependencies(work, copy.env, before)
            built = not recipe.build and environments.has_built(work, before)
            if not (built or environments.has_copied(work, copy.env, before)):
                return kept
            shutil.rmtree(copy.env, ignore_errors=True)
            return None
        finally:
            shutil.rmtree(copy.scratch, ignore_errors=True)
