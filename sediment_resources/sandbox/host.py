"""The little of this machine that a sandbox is shown: its system, the tools on its PATH, and how to reach an index."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import uv

_SYSTEM = ("usr/*", "usr/local/*", "bin", "sbin", "lib*", "nix/store")
_ETC = (
    *("alternatives", "ld.so.*", "localtime", "os-release", "passwd", "group", "mime.types", "fonts"),
    *("hosts", "resolv.conf", "nsswitch.conf", "protocols", "services", "python3*", "java*", "maven/m2.conf"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs"),
)
_TOOLS = ("python3", "python", "pytest", "node", "npm", "npx", "pnpm", "yarn", "bun", "git")
_INSTALLED = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""What a program needs of the folder above its `bin`. The rest may be anything, as in a home folder."""
_MANAGED = (*_INSTALLED, "shims", "versions", "version", "installs", "plugins", "pyenv.d")
_SITES = [f"{above}python*/*-packages" for above in ("", "lib*/", "*/lib*/")]
_INDEX_SETTINGS = re.compile(
    r"""(?:HTTPS?|ALL|NO)_PROXY | SSL_CERT_(?:FILE|DIR) | (?:REQUESTS|CURL)_CA_BUNDLE | NODE_EXTRA_CA_CERTS
    | GIT_SSL_CAINFO | PIP_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS|CERT|TRUSTED_HOST|NO_INDEX)
    | UV_(?:(?:DEFAULT_)?INDEX|(?:EXTRA_)?INDEX_URL|FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST)
    | (?:NPM|BUN)_CONFIG_(?:REGISTRY|CAFILE) | YARN_(?:NPM_)?REGISTRY(?:_SERVER)? | COREPACK_NPM_REGISTRY
    | GO(?:PROXY|SUMDB)""",
    re.VERBOSE | re.IGNORECASE,
)
_AS_FOR_PIP = {"UV_INDEX_URL": "PIP_INDEX_URL", "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL"}


def system() -> list[Path]:
    """Without `src` folders, in which container images keep their projects."""
    paths = (path for name in (*_SYSTEM, *(f"etc/{name}" for name in _ETC)) for path in Path("/").glob(name))
    return sorted(path for path in paths if path.name not in ("src", "local"))


def search_path() -> str:
    """The PATH, and after it the folder of the `uv` that is installed with this package."""
    return os.pathsep.join([*filter(os.path.isabs, os.get_exec_path()), str(Path(uv.find_uv_bin()).parent)])


def _installation(program: Path) -> Iterator[Path]:
    """A program, and what it needs to run, for each link on the way to it."""
    yield program
    prefix = program.parent.parent
    if (prefix / "go.env").exists():
        yield prefix
    elif program.parent.name == "shims":
        yield from (prefix / name for name in _MANAGED)
    elif program.parent.name == "bin" and prefix != Path.home():
        yield from (prefix / name for name in _INSTALLED)
    if program.is_symlink():
        yield from _installation(Path(os.path.normpath(program.parent.resolve() / program.readlink())))
    elif (prefix / "pyvenv.cfg").exists() and program.name != "python":  # a script names its interpreter
        yield from _installation(program.with_name("python"))


def tools(command: str) -> list[Path]:
    """Where the usual tools are installed, and any other program that the command names."""
    words = {*_TOOLS, *re.findall(r"[\w./@+~-]+", command)}
    found = (shutil.which(word, path=search_path()) for word in words if word.startswith("/") or "/" not in word)
    paths = {path for program in found if program for path in _installation(Path(program))}
    own_uv = Path(shutil.which("uv", path=search_path()) or uv.find_uv_bin())
    return sorted(path for path in {*paths, own_uv} if path.exists())


@cache
def _sites(path: Path) -> list[Path]:
    return [site for pattern in _SITES for site in path.glob(pattern)]


def installed_copies(packages: Sequence[str], shown: Iterable[Path]) -> list[Path]:
    """Where Python packages of these names are installed below the paths, with no link on the way."""
    copies = ((path, site / name) for path in shown for name in packages for site in _sites(path))
    return [
        copy for path, copy in copies if copy.is_dir() and copy.resolve() == path.resolve() / copy.relative_to(path)
    ]


def index_settings() -> dict[str, str]:
    settings = {name: value for name, value in os.environ.items() if _INDEX_SETTINGS.fullmatch(name)}
    return {name: settings[pips] for name, pips in _AS_FOR_PIP.items() if pips in settings} | settings


def named_paths(values: Iterable[str]) -> list[Path]:
    """The certificates and local indexes that settings point to."""
    paths = (Path(word.removeprefix("file://")) for value in values for word in value.split())
    return [path for path in paths if path.is_absolute() and path.exists()]
