"""Codex's tools."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

PATCH_TOOL = "apply_patch"
SHELLS = ("shell", "local_shell", "container.exec", "shell_command", "exec_command")
SCRIPT_TOOL = "exec"
POLLS = {"write_stdin": "session_id"}
_PATCH = re.compile(r"\*\*\* Begin Patch(.*?)(?:(?<!\+)\*\*\* End Patch|\Z)", re.DOTALL)
_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$(?:\n\*\*\* Move to: (.+)$)?", re.MULTILINE)
_SCRIPTED = re.compile(r"""\btools\.exec_command\(\{\s*"?cmd"?:\s*("(?:[^"\\]|\\.)*")\s*[,}]""")
_ESCAPE = re.compile(r"""\\(?:([nrt]|u[0-9a-fA-F]{4})|(.))""")


def added_lines(diff: str, signs: str = "+-") -> list[str]:
    """The lines that hunks add, without those that they only move. With the signs swapped, those that they remove."""
    added, removed = (Counter(line[1:] for line in diff.split("\n") if line[:1] == sign) for sign in signs)
    return list((added - removed).elements())


def _strings(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))


def patch_texts(tool: str, arguments: dict[str, Any]) -> list[str]:
    """The patches in a tool call: its whole input, a shell heredoc, or string literals of a script."""
    text = "\n".join(_strings(arguments.values()))
    bodies = _PATCH.findall(text) if PATCH_TOOL in tool or PATCH_TOOL in text else []
    return [
        _ESCAPE.sub(lambda found: found[2] or json.loads(f'"{found[0]}"'), body) if body.startswith("\\") else body
        for body in bodies
    ]


def patched_files(tool: str, arguments: dict[str, Any], signs: str = "+-") -> dict[str, list[str]]:
    """Each file's added lines, by the path that the file ends up at."""
    files: dict[str, list[str]] = {}
    for patch in patch_texts(tool, arguments):
        sections = _FILE.split(patch)
        for path, moved_to, hunks in zip(sections[1::3], sections[2::3], sections[3::3], strict=True):
            files.setdefault((moved_to or path).strip(), []).extend(added_lines(hunks, signs))
    return files


def quoted_texts(tool: str, arguments: dict[str, Any]) -> list[str]:
    """The lines that each hunk expects to find."""
    hunks = (hunk for patch in patch_texts(tool, arguments) for hunk in re.split(r"(?m)^(?:@@|\*\*\* ).*\n", patch))
    return ["\n".join(line[1:] for line in hunk.splitlines() if line[:1] != "+") for hunk in hunks]


def _scripted(script: str) -> str | None:
    """The command of a script that runs one, spelled out, and uses no other tool."""
    with suppress(ValueError):
        if script.count("tools.") == 1 and (found := _SCRIPTED.search(script)):
            return str(json.loads(found[1])) or None
    return None


def command_of(tool: str, arguments: dict[str, Any]) -> str | None:
    """The older tools take a list of words, which is mostly `bash -lc` and a script."""
    if tool == SCRIPT_TOOL:
        return _scripted(str(arguments.get("input")))
    match arguments.get("cmd") or arguments.get("command") if tool in SHELLS else None:
        case str(script) | [_, "-c" | "-lc" | "-Command", str(script)]:
            return script or None
        case list(words):
            return shlex.join(map(str, words)) or None
    return None
