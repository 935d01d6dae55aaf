"""What a file is for, by its path: whether it is tested, tests, or says how the tests run.

Exported tasks carry this file, so it uses the standard library alone.
"""

import re
from functools import lru_cache
from typing import Literal

Role = Literal["test", "config", "prose", "source"]

_DEPENDENCIES = r"""
    pyproject\.toml | setup\.(?:py|cfg) | (?:uv|poetry|yarn|bun|Cargo|Gemfile|composer)\.lock | bun\.lockb
    | (?:uv|poetry|Cargo)\.toml | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]+\.(?:txt|in)
    | (?:package|package-lock|npm-shrinkwrap|composer)\.json | pnpm-(?:lock|workspace)\.yaml | bunfig\.toml
    | \.(?:npmrc|yarnrc|yarnrc\.yml|python-version|nvmrc|tool-versions) | patches/[^/]+\.patch
    | go\.(?:mod|sum|work) | Gemfile | pom\.xml | [^/]+\.gradle(?:\.kts)?
"""
_RUNNERS = r"""
    \.?pytest\.(?:ini|toml) | tox\.ini | noxfile\.py | (?:site|user)customize[./].+ | [^/]+\.pth
    | [^/]+\.(?:dist|egg)-info/.+ | node_modules/.+
    | (?:jest|vitest?|babel)\.(?:config|setup|workspace)\.[^/]+ | \.(?:mocharc|babelrc)[^/]* | turbo\.json
    | [jt]sconfig[^/]*\.json
"""
_TESTS = r"""
    (?:tests?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata|e2e)/.+ | conftest\.py | tests?\.(?:py|[cm]?[jt]s)
    | test_[^/]*\.(?:py|sh) | test-[^/]*\.[cm]?[jt]s | [^/]+[._-]test\.\w+ | [^/]+[._]spec\.(?:[cm]?[jt]sx?|rb)
"""
_PROSE = r"[^/]+\.(?:md|mdx|rst) | (?:LICEN[CS]E|CHANGES|CHANGELOG)(?:\.txt)? | \.github/.+ | \.pre-commit-config\.yaml"


def _anywhere(names: str) -> re.Pattern[str]:
    return re.compile(rf"(?:.*/)?(?:{names})", re.VERBOSE | re.DOTALL)


_NAMES_DEPENDENCIES = _anywhere(_DEPENDENCIES)
_ROLES: list[tuple[re.Pattern[str], Role]] = [
    (_anywhere(_TESTS), "test"),
    (re.compile(r"(?:testing|spec)/.+"), "test"),
    (_NAMES_DEPENDENCIES, "config"),
    (_anywhere(_RUNNERS), "config"),
    (re.compile(r"(?:src/)?_?pytest(?:\.(?:pyc?|so)|/.+)"), "config"),  # it would be imported in the runner's place
    (_anywhere(_PROSE), "prose"),
]


@lru_cache(2**16)
def role_of(path: str) -> Role:
    return next((role for pattern, role in _ROLES if pattern.fullmatch(path)), "source")


def is_test(path: str) -> bool:
    """Whether it is a test, a fixture, or a file that decides how tests are run or what is installed for them."""
    return role_of(path) in ("test", "config")


def names_dependencies(path: str) -> bool:
    """Whether it is a manifest or a lock file."""
    return bool(_NAMES_DEPENDENCIES.fullmatch(path))
