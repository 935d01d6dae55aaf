"""What an agent did between two runs of a check: whether it only got round the check, or changed more than code."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from sediment_assets.sources.vocabulary import Edit
from sediment_assets.tables.sessions.checks.commands import program
from sediment_assets.tables.sessions.checks.shell import Pipeline

Flag = Literal["test_removed", "test_skipped", "check_silenced"]

_TEST_FILE = re.compile(
    r"(?:^|[/\\])(?:(?:tests?|__tests__)(?:[/\\]|$)|test_[^/]*$)|(?:[._](?:test|spec)|Tests?)\.\w+$"
)
_TEST = re.compile(
    r"^\s*(?:(?:async )?def test|func Test|(?:it|test)(?:\.\w+)*\(|t\.Run\(|#\[(?:\w+::)?test\b|@Test\b)"
)
_ASSERTION = re.compile(r"^\s*(?:(?:self\.|await )?(?:assert|expect\()|require\.|t\.(?:Error|Fatal))")
_SKIP = re.compile(
    r"\b(?:pytest|mark|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|\bskipTest\(|@skip|\bt\.Skip"
    r"|\b(?:it|test|describe)\.(?:skip|todo|only|failing|fixme)|\bx(?:it|test|describe)\(|#\[ignore"
    r"|@(?:Disabled|Ignore)\b|--(?:deselect|ignore)\b|collect_ignore|testPathIgnorePatterns|go:build ignore"
)
_SILENCER = re.compile(
    r"\b(?:nolint|noqa|ts-(?:ignore|nocheck|expect-error)|(?:eslint|oxlint)-disable|biome-ignore|SuppressWarnings)\b"
    r"|(?:type|pyright): ?ignore|(?:pylint:|shellcheck) disable|#!?\[allow\("
)
_SILENCED = re.compile(rf"(?:{_SILENCER.pattern})[\w-]*[:=\[( ]*[\w/@.:-]*((?:, ?[\w/@.:-]+)*)")
_CHECK_SETTINGS = re.compile(r"(?:^|/)(?:\.golangci\.|biome\.json|\.?eslint|\.?ruff\.toml|\.flake8|mypy\.ini)")
_UPHEAVAL = re.compile(
    r"git(?: -C \S+)? (?:checkout(?! -b)|switch(?! -c)|stash(?! list)|reset|restore|pull|merge|rebase|revert"
    r"|cherry-pick|clean)(?: |$)|(?:npm|pnpm|yarn|bun|pip3?|uv|uv pip|poetry|cargo|brew|apt(?:-get)?|mise|go)"
    r" (?:install|i|ci|add|sync|update|upgrade|get|trust)(?: |$)|docker[ -]compose|gh pr checkout|cp |rm -\w*r"
)
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt)$")


def _count(pattern: re.Pattern[str], lines: Iterable[str]) -> int:
    return sum(bool(pattern.search(line)) for line in lines)


def _silenced(lines: Iterable[str]) -> int:
    """How many rules their comments turn off, since one that is there may be given another."""
    return sum(1 + found[1].count(",") for found in map(_SILENCED.search, lines) if found)


def _drops_a_test(edit: Edit, failing_tests: list[str]) -> bool:
    """Whether it deletes a test file, or writes one anew without a test that failed."""
    text, names = "\n".join(edit.added), (re.split(r"::| > |\.", test.split("[")[0])[-1] for test in failing_tests)
    return edit.removed is None and not (text and all(name.split("/")[0] in text for name in names))


def _deletes_tests(pipeline: Pipeline) -> bool:
    words = program(pipeline.words)
    return bool({"rm", "mv"} & {*words[:2]}) and any(map(_TEST_FILE.search, words[1:]))


def flags(edits: list[Edit], script: list[Pipeline], failing_tests: list[str], output: str) -> Iterator[Flag]:
    """The ways in which these edits and commands make a check pass without mending anything."""
    added, removed = [line for edit in edits for line in edit.added], [line for e in edits for line in e.removed or ()]
    in_tests = [edit for edit in edits if _TEST_FILE.search(edit.path)]
    named = [edit for edit in in_tests if not edit.added or edit.path.rpartition("/")[2] in output]
    only_unchecks = in_tests == edits and _count(_ASSERTION, removed) and not _count(_ASSERTION, added)
    if (
        _count(_TEST, removed) > _count(_TEST, added)
        or only_unchecks
        or any(_drops_a_test(edit, failing_tests) for edit in named)
        or any(map(_deletes_tests, script))
    ):
        yield "test_removed"
    if _count(_SKIP, added) > _count(_SKIP, removed):
        yield "test_skipped"
    if _silenced(added) > _silenced(removed) or _count(_CHECK_SETTINGS, (edit.path for edit in edits)):
        yield "check_silenced"


def changes_surroundings(script: list[Pipeline]) -> bool:
    """Whether it installs something, or swaps files for others, which may mend a check as well as any edit."""
    return any(_UPHEAVAL.match(" ".join(program(pipeline.words))) for pipeline in script)


def could_mend(edit: Edit, output: str) -> bool:
    """An edit of prose cannot, unless the failure names that file."""
    return not _PROSE.search(edit.path) or edit.path.rpartition("/")[2] in output
