"""A name for the code that a module runs: its source, and that of all that it imports outside installed libraries."""

import ast
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path

from sediment_assets.shapes.text import content_hash, fingerprint

OURS = ("sediment_assets", "sediment_resources")
LIBRARIES = ("polars", "kingfisher-secret-scanner")
"""Their versions count as code: the first names rows by its hashes, and the second holds the rules of redaction."""
_INSTALLED = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]


@cache
def _spec(module: str) -> ModuleSpec | None:
    with suppress(ImportError, ValueError):  # a name in a module, and no module
        return find_spec(module)
    return None


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A hash of a module's source, and each name that it imports."""
    if (spec := _spec(module)) is None or not (spec.origin or "").endswith(".py"):
        return "", []
    source, names = Path(str(spec.origin)).read_bytes(), []
    statements = ast.parse(source).body
    for node in statements:  # the list grows by the statements within each
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), spec.parent)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
        statements += (inner for part in ("body", "orelse", "handlers") for inner in getattr(node, part, ()))
    return content_hash(source).hex(), names


@cache
def _is_installed(package: str) -> bool:
    """A library may lie in another environment than the interpreter's own, as a `.pth` file can arrange."""
    origin = (spec.origin or "") if (spec := _spec(package)) else ""
    return origin in ("built-in", "frozen") or origin.startswith(tuple(_INSTALLED)) or "site-packages" in origin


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
