"""Claude Code's tools, and the text that it adds in the user's name."""

from collections import Counter
from typing import Any

NEW_TEXT = {"Edit": "new_string", "MultiEdit": "new_string", "Write": "content", "NotebookEdit": "new_source"}
"""Each tool that edits a file, and its argument that holds the new text."""
OLD_TEXT = "old_string"
SHELLS = ("Bash", "PowerShell")
POLLS = {"TaskOutput": "task_id", "BashOutput": "bash_id"}
"""Each tool that fetches a running command's output, and its argument that names the command."""
NOTICES = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "[Request interrupted",
)
"""How a user's turn starts that no person took."""
PARTIAL = "text_omitted"
"""The flag of a subagent's call that was read from copies, which hold only tool calls and their results."""


def texts_at(arguments: dict[str, Any], key: str) -> list[str]:
    """One text for each replacement, of which `MultiEdit` makes several."""
    pieces = edits if isinstance(edits := arguments.get("edits"), list) else [arguments]
    return [_text(piece, key) for piece in pieces]


def _text(piece: Any, key: str) -> str:
    return text if isinstance(piece, dict) and isinstance(text := piece.get(key), str) else ""


def edited_path(arguments: dict[str, Any]) -> str:
    return _text(arguments, "file_path") or _text(arguments, "notebook_path")


def new_text(tool: str, arguments: dict[str, Any]) -> str:
    return "\n".join(texts_at(arguments, NEW_TEXT[tool]))


def _lines_only_in(arguments: dict[str, Any], key: str, other_key: str) -> list[str]:
    pairs = zip(texts_at(arguments, key), texts_at(arguments, other_key), strict=True)
    return [line for one, other in pairs for line in (Counter(one.split("\n")) - Counter(other.split("\n"))).elements()]


def added_lines(tool: str, arguments: dict[str, Any]) -> list[str]:
    return _lines_only_in(arguments, NEW_TEXT[tool], OLD_TEXT)


def removed_lines(tool: str, arguments: dict[str, Any]) -> list[str] | None:
    return None if tool in ("Write", "NotebookEdit") else _lines_only_in(arguments, OLD_TEXT, NEW_TEXT[tool])


def command_of(tool: str, arguments: dict[str, Any]) -> str | None:
    return _text(arguments, "command") or None if tool in SHELLS else None
