"""A name for the code that a module runs: its source, and that of all that it imports outside installed libraries."""

import ast
import sys
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from threading import Lock

from sediment_assets.shapes.text import content_hash, fingerprint

OURS = ("sediment_assets", "sediment_resources")
LIBRARIES = ("polars", "kingfisher-secret-scanner")
"""Their versions count as code: the first names rows by its hashes, and the second holds the rules of redaction."""
_PARSING = Lock()  # CPython 3.11 may fail when two threads parse at once


@cache
def _roots(package: str) -> list[Path]:
    """The folders of a top-level package, or the file of a top-level module."""
    spec = None if package in sys.stdlib_module_names or package == "__main__" else find_spec(package)
    return [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""] if place] if spec else []


@cache
def _is_installed(package: str) -> bool:
    return any({"site-packages", "dist-packages"} & {*root.parts} for root in _roots(package))


def _file(module: str) -> Path | None:
    """Found without importing anything. A name within a module has none."""
    package, *parts = module.split(".")
    places = (root.joinpath(*parts) for root in _roots(package))
    return next((f for place in places for f in (place / "__init__.py", place.with_suffix(".py")) if f.is_file()), None)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A hash of a module's source, and each name that it imports when it runs."""
    if (file := _file(module)) is None:
        return "", []
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    with _PARSING:
        statements, names = ast.parse(source := file.read_bytes()).body, []
    for node in statements:  # the list grows by the statements within each
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom() if package or not node.level:
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
            case ast.If(test=ast.Name("TYPE_CHECKING")):
                statements += node.orelse
            case _:
                parts = ("body", "orelse", "handlers", "finalbody", "cases")
                statements += (inner for part in parts for inner in getattr(node, part, ()))
    return content_hash(source).hex(), names


@cache
def modules_of(module: str) -> frozenset[str]:
    """A module, and those that it imports at any remove."""
    followed, found, waiting = (*OURS, module.partition(".")[0]), set(), [module]
    while waiting:
        package = (name := waiting.pop()).partition(".")[0]
        if name not in found and (package in followed or not _is_installed(package)) and _read(name)[0]:
            found.add(name)
            waiting += _read(name)[1]
    return frozenset(found)


_version = cache(version)


@cache
def code_of(*modules: str) -> str:
    sources = {name: _read(name)[0] for module in modules for name in modules_of(module)}
    return fingerprint(sources, list(map(_version, LIBRARIES)))[:12]
