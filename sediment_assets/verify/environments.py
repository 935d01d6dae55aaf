"""What a set-up leaves behind, and whether other commits may share it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sediment_assets.tables.git.roles import role_of
from sediment_resources.sandbox.kinds import Mount

WORK, ENV, CACHE = "/testbed", "/env", "/cache"
KEPT = "kept"
"""The folder of an environment that holds what was installed within the copy."""
_DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor")
_LITTER = (".git", "__pycache__", ".husky")
_SCRATCH = (".cache", ".tmp", ".vite", ".vite-temp")
"""Where runners write within `node_modules`."""
Stamps = Mapping[Path, int]


def variables(env: str, cache: str, home: str, search_path: str) -> dict[str, str]:
    """They lead each package manager to install into the environment."""
    folders = {"VIRTUAL_ENV": "venv", "UV_PROJECT_ENVIRONMENT": "venv", "UV_PYTHON_INSTALL_DIR": "python"}
    folders |= {"npm_config_prefix": "npm", "COREPACK_HOME": "corepack", "YARN_INSTALL_STATE_PATH": "yarn-state.gz"}
    quiet = ["CI", "NO_COLOR", "DO_NOT_TRACK", "TURBO_TELEMETRY_DISABLED", "NEXT_TELEMETRY_DISABLED"]
    return {
        **{name: f"{env}/{folder}" for name, folder in folders.items()},
        **dict.fromkeys([*quiet, "UV_COMPILE_BYTECODE", "UV_SYSTEM_CERTS"], "1"),
        "XDG_CACHE_HOME": cache,
        "npm_config_cache": f"{cache}/npm",
        "BUN_INSTALL_CACHE_DIR": f"{cache}/bun",
        "UV_LINK_MODE": "copy",
        "YARN_NODE_LINKER": "node-modules",
        "npm_config_update_notifier": "false",
        "HOME": home,
        "PYTEST_ADDOPTS": "--continue-on-collection-errors",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PATH": f"{env}/venv/bin:{env}/npm/bin:{search_path}",
    }


def _holds_dependencies(folder: Path) -> bool:
    return folder.name in _DEPENDENCIES or folder.suffix == ".egg-info"


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LITTER]
        yield from (Path(parent, name) for name in files)


def stamps(work: Path) -> Stamps:
    return {file: file.lstat().st_mtime_ns for file in _files(work)}


def keep_dependencies(work: Path, env: Path, before: Stamps) -> list[str]:
    """Move the folders of installed packages from the copy to the environment, and give their paths."""
    tracked, kept = {folder for file in before for folder in file.parents}, list[str]()
    with suppress(FileNotFoundError):  # if the set-up made one, it may be a link out of the sandbox
        (env / KEPT).rename(work.with_name(KEPT))
    for parent, folders, _ in os.walk(work):
        for folder in (Path(parent, name) for name in folders):
            if _holds_dependencies(folder) and folder not in tracked and not folder.is_symlink():
                (env / KEPT).mkdir(exist_ok=True)
                moved = folder.rename(env / KEPT / str(len(kept)))
                kept.append(str(folder.relative_to(work)))
                for name in _SCRATCH if folder.name == "node_modules" else ():
                    if not os.path.lexists(moved / name):
                        (moved / name).mkdir()
    return kept


def has_built(work: Path, before: Stamps) -> bool:
    """Whether the set-up wrote anything into the copy but a lock file."""
    written = (file for file, stamp in stamps(work).items() if before.get(file) != stamp)
    return any(role_of(str(file.relative_to(work))) != "config" for file in written)


def has_copied(work: Path, env: Path, before: Stamps) -> bool:
    """Whether the environment holds a source file of the copy, as after `pip install .`."""

    def described(file: Path) -> tuple[str, int]:
        return file.name, 0 if file.is_symlink() or not file.is_file() else file.stat().st_size

    code = (file for file in before if role_of(str(file.relative_to(work))) == "source" and file.name[0] != ".")
    sources = {key: file for file in code if (key := described(file))[1] and file.suffix not in ("", ".json")}
    names = {name for name, _ in sources}
    alike = ((file, sources.get(described(file))) for file in _files(env) if file.name in names)
    return any(source and source.read_bytes() == file.read_bytes() for file, source in alike)


def kept_mounts(work: Path, env: Path, kept: list[str], scratch: Path) -> Iterator[Mount]:
    """The installed packages, back in their places. No mount follows a link that the repository has made."""
    for number, path in enumerate(kept):
        place, folder = work / path, env / KEPT / str(number)
        if place.resolve() == place and place.parent.is_dir() and not place.is_file():
            place.mkdir(exist_ok=True)
            yield Mount(folder, f"{WORK}/{path}", writable=False)
            for name in _SCRATCH:
                if (folder / name).is_dir() and not (folder / name).is_symlink():
                    (own := scratch / KEPT / str(number) / name).mkdir(parents=True, exist_ok=True)
                    yield Mount(own, f"{WORK}/{path}/{name}")
