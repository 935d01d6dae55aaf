"""What may make a task unfair or too easy, as far as its text shows."""

import re
from pathlib import PurePosixPath
from typing import Literal

from sediment_assets.tables.git.diffs import split_sections
from sediment_assets.tables.git.roles import role_of

Flag = Literal["needs_context", "holds_solution", "unstated_names"]
TELLING_WORDS = 3
SOLUTION_SHARE, SOLUTION_LINES, LINE_CHARS = 0.5, 5, 12
_FILLER = """
    a actions add again ahead all also an and any are as attached be both branch can change changes ci commit
    conflicts continue could create do does done everything existing failing failure finish first fix for from go
    going good great i if implement in into is it its just keep let lets like logs looks main make me merge nice no
    now of ok okay on one open option please pls pr proceed pull push rebase remote request resolve retry run s
    second ship so sounds sure test tests thanks that the them then these this those to try update ve we with y yeah
    yep yes you your
"""
_ANSWER = re.compile(r"(?i)\W*(?:y|yes|yeah|yep|no|nope|ok|okay|sure|nice|great|continue|go ahead|do (?:it|that))\b")
_ELSEWHERE = re.compile(
    r"""(?ix) \[image\ (?:omitted|\#\d+)\] | \battached\b | \bscreenshot\b
    | \b(?:as|we|you)\ (?:just\ )?(?:discussed|suggested|proposed|mentioned|said)\b
    | \b(?:your|the)\ (?:plan|suggestions?|proposal|findings)\b(?!:)"""
)
_LINK = re.compile(r"https?://\S+|#\d+")
_DOCUMENT = re.compile(r"(?<![\w./:-])@?([\w./-]+\.(?:md|txt|log))\b")
_NAME = re.compile(r"--[a-z][\w-]+|[A-Za-z_]\w+")
_DECLARES = r"\b(?:def|class|function|enum|func|fn|struct)\ +(?:\([^)]*\)\ *)?(\w+)"
_DECLARED = re.compile(rf"(?mx) {_DECLARES} | \b(?:const|let|var)\ +(\w+) | ^\ *(\w+)\ =\ ")
_DEFINED = re.compile(
    rf"""(?mx) {_DECLARES} | ^(?:export\ )?(?:const\ |let\ |var\ )?(\w+)\ =\  | (?:self|this)\.(\w+)\ ?[:=](?!=)
    | (?:^\s*|[(,{{]\ ?)(\w+)\??[:=](?!=) | ["'](--[\w-]+)"""
)
"""What other files can name: a function, a class, a global, a field, a named parameter or an option."""


def _telling(text: str) -> set[str]:
    """The words that say what is wanted. Where a script has no spaces, two characters count as one."""
    words = re.findall(r"[\u3040-\u9fff]{1,2}|[^\W_]+", _LINK.sub("", text).lower())
    return {word for word in words if not word.isdigit()}.difference(_FILLER.split())


def is_errand(text: str) -> bool:
    """Whether it only assents, or asks for a chore such as a commit."""
    return not _telling(text) and not _LINK.search(text)


def documents(statement: str) -> set[str]:
    """The plans and logs that a statement points to."""
    return {path.removeprefix("./") for path in _DOCUMENT.findall(statement)}


def _needs_context(statement: str, known: set[str]) -> bool:
    """Whether it says too little, answers something unsaid, or points to what a solver cannot see."""
    prose = re.sub(r"(?s)```.*?```", "", statement)
    absent = [path for path in documents(prose) if not any(f"/{each}".endswith(f"/{path}") for each in known)]
    return len(_telling(statement)) < TELLING_WORDS or any([_ANSWER.match(prose), _ELSEWHERE.search(prose), *absent])


def _added(patch: str, role: str) -> dict[str, str]:
    return {file.file_path: file.added_text or "" for file in split_sections(patch) if role_of(file.file_path) == role}


def _holds_solution(statement: str, patch: str) -> bool:
    """Whether it quotes half of the lines of code that the patch adds, or five of them."""
    lines = {"".join(line.split()) for text in _added(patch, "source").values() for line in text.split("\n")}
    lines, said = {line for line in lines if len(line) >= LINE_CHARS} or lines - {""}, "".join(statement.split())
    quoted = sum(line in said for line in lines)
    return quoted > 0 and quoted >= min(SOLUTION_LINES, SOLUTION_SHARE * len(lines))


def _found(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name for groups in pattern.findall(text) for name in groups if len(name) > 2}


def unstated_names(statement: str, patch: str, test_patch: str, before: dict[str, str]) -> list[str]:
    """The new names of the patch that its tests use and the statement lacks. `before` has the changed files' texts."""
    code, tests = _added(patch, "source"), "\n".join(_added(test_patch, "test").values())
    new = _found(_DEFINED, "\n".join(code.values())) | {PurePosixPath(p).stem for p in code.keys() - before.keys()}
    known = set(_NAME.findall("\n".join([statement, *before.values()]))) | _found(_DECLARED, tests)
    uncommented = re.sub(r'(?ms)(?:^|\s)(?:#|//) [^\n]*|""".*?"""', "", tests)
    return sorted(name for name in new - known if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", uncommented))


def flags_of(statement: str, patch: str, names: list[str], known: set[str]) -> list[Flag]:
    """`names` are the unstated ones, and `known` the paths that a solver finds or is to write."""
    found: dict[Flag, bool] = {
        "needs_context": _needs_context(statement, known),
        "holds_solution": _holds_solution(statement, patch),
        "unstated_names": bool(names),
    }
    return [flag for flag, holds in found.items() if holds]
