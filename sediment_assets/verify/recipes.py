"""Work out how a Python or JavaScript project is set up and tested, from the files of one commit."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sediment_assets.facts.suites import Recipe
from sediment_assets.tables.git.roles import role_of

_PYTEST = 'python -m pytest -q --tb=line --continue-on-collection-errors --maxfail=0 --junitxml="$JUNIT_XML" "$@"'
_VENV = "uv venv --quiet --python python3 --no-project $VIRTUAL_ENV"
_RUNNERS = {
    "vitest": 'node_modules/.bin/vitest run --reporter=junit --outputFile="$JUNIT_XML" "$@"',
    "jest": 'JEST_JUNIT_OUTPUT_FILE="$JUNIT_XML" JEST_JUNIT_CLASSNAME={filepath} '
    'JEST_JUNIT_TITLE="{classname} {title}" node_modules/.bin/jest "$@" --ci --reporters=default '
    '--reporters="$npm_config_prefix/lib/node_modules/jest-junit"',
    "bun test": 'bun test --reporter=junit --reporter-outfile="$JUNIT_XML" "$@"',
    "--test": 'node --test --test-reporter=junit --test-reporter-destination="$JUNIT_XML" "$@"',
}
_LOCKS = {"bun.lock": "bun", "bun.lockb": "bun", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}


class Given(NamedTuple):
    """The user's own commands. Each that is None is worked out."""

    setup: str | None = None
    build: str | None = None
    test: str | None = None


@dataclass(frozen=True)
class Project:
    paths: Collection[str]
    read: Callable[[str], bytes]

    def parsed(self, path: str) -> dict[str, Any]:
        """A broken manifest counts as an empty one. The set-up will say what is wrong with it."""
        parse = tomllib.loads if path.endswith(".toml") else json.loads
        try:
            document = parse(self.read(path).decode("utf-8-sig")) if path in self.paths else {}
        except ValueError:
            return {}
        return document if isinstance(document, dict) else {}

    def count_tests(self, suffixes: str) -> int:
        return sum(bool(re.search(rf"\.(?:{suffixes})$", path)) and role_of(path) == "test" for path in self.paths)


def _for_tests(names: Collection[str]) -> list[str]:
    """Of some groups or extras, those that tests need."""
    return [name for name in ("test", "tests", "testing") if name in names] or (["dev"] if "dev" in names else [])


def _python_setup(project: Project) -> str:
    manifest = project.parsed("pyproject.toml")
    groups = _for_tests(manifest.get("dependency-groups", ()))
    extras = _for_tests(manifest.get("project", {}).get("optional-dependencies", ()))
    chosen = "".join([*(f" --group {name}" for name in groups), *(f" --extra {name}" for name in extras)])
    if "uv.lock" in project.paths:
        return f"uv sync --frozen{' --no-default-groups' if groups else ''}{chosen} && uv pip install pytest"
    if "poetry.lock" in project.paths or "poetry" in manifest.get("tool", {}):
        return f"{_VENV} && uv tool run poetry install --no-interaction --all-extras && uv pip install pytest"
    listed = r"(?:(?:dev|tests?)[-_])?requirements(?:[-_/](?:dev|tests?|testing))?\.txt"
    wanted = [f"-r {path}" for path in sorted(project.paths) if re.fullmatch(listed, path)]
    if "build-system" in manifest or "setup.py" in project.paths:
        wanted += ["-e", shlex.quote(f".[{','.join(extras or ['test', 'tests'])}]"), *(f"--group {g}" for g in groups)]
    elif "project" in manifest or groups:
        wanted.append(f"-r pyproject.toml{chosen}")
    return f"{_VENV} && {' '.join(['uv pip install pytest', *wanted])}"


def _python(project: Project) -> Recipe:
    has_src = any(path.startswith("src/") and path.endswith(".py") for path in project.paths)
    return Recipe(setup=_python_setup(project), build="", test=f"PYTHONPATH=src {_PYTEST}" if has_src else _PYTEST)


def _installer(project: Project, root: dict[str, Any]) -> tuple[str, str]:
    """The package manager, and the command that installs it if need be, and then the packages."""
    named = re.match(r"(bun|pnpm|yarn|npm)@(\d[\w.-]*)", str(root.get("packageManager")))
    locked = next((manager for lock, manager in _LOCKS.items() if lock in project.paths), None)
    manager, version = named.groups() if named else (locked or "npm", "latest")
    if manager == "npm":
        return manager, f"npm {'ci' if 'package-lock.json' in project.paths else 'install'} --no-audit --no-fund"
    install = f"{manager} install"
    if manager == "bun":
        return manager, f"(command -v bun || npm install --global bun@{version}) && {install}"
    berry = manager == "yarn" and (".yarnrc.yml" in project.paths or version[0] in "23456789")
    return manager, f"npm install --global {'@yarnpkg/cli-dist' if berry else manager}@{version} && {install}"


def _needed_builds(packages: dict[str, dict[str, Any]], paths: Collection[str]) -> list[str]:
    """The folders of the packages that others import, and whose entry points are not in git, in order of need."""
    folders = {package.get("name"): folder for folder, package in packages.items() if folder}
    ordered: dict[str, None] = {}

    def visit(folder: str, above: tuple[str, ...]) -> None:
        names = {**packages[folder].get("dependencies", {}), **packages[folder].get("devDependencies", {})}
        for needed in (folders[name] for name in names if name in folders):
            if needed not in ordered and needed not in above:
                visit(needed, (*above, needed))
                ordered[needed] = None

    def is_unbuilt(folder: str) -> bool:
        entries = json.dumps([packages[folder].get(key) for key in ("main", "exports")])
        return any(f"{folder}{entry}" not in paths for entry in re.findall(r'"(?:\./)?([^"*]+\.[cm]?js)"', entries))

    for folder in packages:
        visit(folder, (folder,))
    return [folder for folder in ordered if "build" in packages[folder].get("scripts", {}) and is_unbuilt(folder)]


def _javascript(project: Project) -> Recipe:
    manifests = (path for path in sorted(project.paths) if re.fullmatch(r"(?:[\w.@-]+/){0,3}package\.json", path))
    packages = {
        path.removesuffix("package.json"): project.parsed(path) for path in manifests if role_of(path) != "test"
    }
    root = packages.get("", {})
    if not (root.get("workspaces") or "pnpm-workspace.yaml" in project.paths):
        packages = {"": root}
    manager, install = _installer(project, root)
    scripts = [str(package.get("scripts", {}).get("test")) for package in (root, *packages.values())]
    said = (name for text in (*scripts, *root.get("devDependencies", ())) for name in _RUNNERS if name in text)
    runner = next(said, "bun test" if manager == "bun" else "--test")
    needs = any(root.get(key) for key in ("dependencies", "devDependencies")) or len(packages) > 1 or manager == "bun"
    setup = [install] * needs + ["npm install --global jest-junit@16"] * (runner == "jest")
    setup += ["(command -v bun || npm install --global bun)"] * (runner == "bun test" and manager != "bun")
    builds = [f"(cd ./{folder} && {manager} run build)" for folder in _needed_builds(packages, project.paths)]
    if re.search(r"\bbuild\b", scripts[0] + str(root.get("scripts", {}).get("pretest"))):
        builds = [f"{manager} run --if-present build" if manager != "yarn" else "yarn run build"]
    return Recipe(setup=" && ".join(setup), build=" && ".join(builds), test=_RUNNERS[runner])


def recipe_of(project: Project, given: Given) -> Recipe | None:
    """None if it has no tests of a kind that is known, and the user names no command."""
    python, javascript = project.count_tests("py"), project.count_tests("[cm]?[jt]sx?")
    found = _python(project) if python > javascript else _javascript(project) if javascript else None
    if not (test := given.test or (found and found.test)):
        return None
    if not found or (python > javascript and test.startswith("/")):  # an interpreter that brings its own packages
        found = Recipe(setup="", build="", test=test)
    setup = found.setup if given.setup is None else given.setup
    if given.setup and re.search(r"\b(?:pip3?|poetry) install\b", setup):  # this machine's own Python is read-only
        setup = f"{_VENV} --seed && {setup}"
    build = found.build if given.setup is None else ""
    return Recipe(setup=setup, build=build if given.build is None else given.build, test=test)
