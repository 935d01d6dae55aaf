"""Claude Code's tools, and the text that it adds in the user's name."""

from collections import Counter
from typing import Any

NEW_TEXT = {"Edit": "new_string", "MultiEdit": "new_string", "Write": "content", "NotebookEdit": "new_source"}
"""Each tool that edits a file, and its argument that holds the new text."""
OLD_TEXT = "old_string"
SHELLS = ("Bash", "PowerShell")
NOTICES = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "[Request interrupted",
)
"""How a user's turn starts that no person took."""
INJECTED = (*NOTICES, "Caveat: The messages below", "<ide_")
PROBES = ("Warmup", "quota")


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


def added_lines(tool: str, arguments: dict[str, Any]) -> list[str]:
    """The lines of the new text that the old text lacks."""
    pairs = zip(texts_at(arguments, NEW_TEXT[tool]), texts_at(arguments, OLD_TEXT), strict=True)
    return [line for new, old in pairs for line in (Counter(new.split("\n")) - Counter(old.split("\n"))).elements()]


def command_of(tool: str, arguments: dict[str, Any]) -> str | None:
    return _text(arguments, "command") or None if tool in SHELLS else None
