"""Which commands are checks."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import dropwhile, takewhile
from typing import NamedTuple, get_args

from sediment_assets.policy.policy import ChecksPolicy
from sediment_assets.tables.sessions.checks.runners import RUNNERS, Kind, Runner

_ASSIGNMENT = re.compile(r"\w+=")
_LAUNCHER = re.compile(
    r"(?:env|time|nice|exec|timeout(?: -\S+)* \S+|npx|bunx|uvx|python[\d.]* -m|python[\d.]*(?= \S*manage\.py)"
    r"|(?:uv|poetry|pdm|pipenv|coverage) run(?: --(?:with|extra|group|python|package) \S+)*"
    r"|(?:npm|pnpm|yarn|bun) (?:exec|dlx|x)|(?:mise (?:exec|x)|doppler run|op run|dotenv)(?: \S+)*? --"
    r"|(?:pnpm|yarn|bun)(?= (?:tsc|biome|eslint|prettier|jest|vitest|playwright) ))(?: -\S+)* "
)
"""What only starts the command that follows it."""
_RUNNER = re.compile("|".join(f"({runner.command})(?: |$)" for runner in RUNNERS))
_TASK_RUNNERS = ("npm", "pnpm", "yarn", "bun", "turbo", "nx", "deno", "make", "just", "task", "mise", "hatch")
_WITH_VALUE = ("--filter", "-F", "-C", "--cwd", "--dir", "--prefix", "-w", "--workspace", "workspace", "-f")
_TASKS: dict[Kind, str] = {
    "test": r"tests?|e2e|verify|validate|check$|ci$",
    "types": r"type-?checks?|types$|check[:-]types|tsc|mypy",
    "lint": r"lint|vet|clippy|(?:format|fmt)[:-]check|check",
    "build": r"build|compile",
}
_NO_RUN = re.compile(r"--(?:help|version|collect-only|co|list\w*|watch\w*|init|showConfig|dry-run|dry|just-print)|-h")
_DISPLAY = re.compile(r"-[vq]+|--(?:verbose|quiet|silent|no-header|no-color|(?:tb|color|reporter)=.*)|-count=1")


class Check(NamedTuple):
    kind: Kind
    name: str
    """Its words, without those that only change how it is shown. Two runs of one name are runs of one check."""
    runner: Runner | None
    """None for a script, which may run any."""


def program(words: list[str]) -> list[str]:
    """The words from the program that does the work, which is named without its folder."""
    while words := list(dropwhile(_ASSIGNMENT.match, words)):
        words[0] = words[0].rpartition("/")[2]
        if not (launcher := _LAUNCHER.match(" ".join(word.replace(" ", "_") for word in words))):
            break
        words = words[launcher[0].count(" ") :]
    return words


def _tasks(arguments: list[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], takewhile("--".__ne__, arguments), strict=False):
        if not (word.startswith("-") or "=" in word or before in _WITH_VALUE):
            yield word


def _kind_of_task(words: list[str]) -> Kind | None:
    """A script says what it is by its name. One that does several things counts as the first of `_TASKS`."""
    if words[0] not in _TASK_RUNNERS or words[:2] in (["npm", "ci"], ["bun", "ci"], ["pnpm", "ci"]):
        return None
    tasks = list(dropwhile(("run", "run-script", "task", "workspace").__contains__, _tasks(words[1:])))
    named = tasks if words[0] in ("make", "turbo") else tasks[:1]
    named = [task for task in named if not re.search(r"watch|clean|setup|install|[./]", task)]
    return next((kind for kind, name in _TASKS.items() for task in named if re.match(rf"(?:{name})\b", task)), None)


def _among(patterns: list[str], *spellings: list[str]) -> bool:
    commands = (" ".join(dropwhile(_ASSIGNMENT.match, words)).removeprefix("./") + " " for words in spellings)
    globs = [f"{pattern.removeprefix('./')} *" for pattern in patterns]
    return bool(globs) and any(fnmatchcase(command, glob) for command in commands for glob in globs)


def check_of(words: list[str], policy: ChecksPolicy) -> Check | None:
    if not (run := program(words)) or any(map(_NO_RUN.fullmatch, run)) or _among(policy.ignore, words, run):
        return None
    runner = RUNNERS[found.lastindex - 1] if (found := _RUNNER.match(" ".join(run))) and found.lastindex else None
    own = (kind for kind in get_args(Kind) if _among(getattr(policy, kind), words, run))
    kind = next(own, runner.kind if runner else _kind_of_task(run))
    return kind and Check(kind, shlex.join(word for word in words if not _DISPLAY.fullmatch(word)), runner)
