"""Agents' tool calls and messages in common terms, so that no table knows an agent.

Facts keep each agent's own tool calls, and a gateway's log does not say whose they are, so every agent is asked. This
module imports the agents' vocabularies and not their readers, since a table is recomputed when its imports change.
"""

from typing import Any, NamedTuple

from sediment_assets.sources.claude_code import vocabulary as claude_code
from sediment_assets.sources.codex import vocabulary as codex

READER_ID = "^(claude-code|codex|otlp):"
"""Matches the id of a fact about an edit that one of our readers made."""


class Edit(NamedTuple):
    """What a tool call's arguments say of one file."""

    path: str
    added: list[str]
    in_patch: bool
    """A patch may change several files, and names each from a folder that it does not state."""


def edits_of(tool: str, arguments: dict[str, Any]) -> list[Edit]:
    if tool in claude_code.NEW_TEXT:
        return [Edit(claude_code.edited_path(arguments), claude_code.added_lines(tool, arguments), in_patch=False)]
    return [Edit(path, added, in_patch=True) for path, added in codex.patched_files(tool, arguments).items()]


def replacement_of(arguments: dict[str, Any]) -> tuple[str, str]:
    """The text that an edit replaces, and the text that it writes. Both are blank for a patch."""
    keys = dict.fromkeys(claude_code.NEW_TEXT.values())
    new = (text for key in keys for text in claude_code.texts_at(arguments, key))
    return "\n".join(claude_code.texts_at(arguments, claude_code.OLD_TEXT)), "\n".join(new)


def command_of(tool: str, arguments: dict[str, Any]) -> str | None:
    """The shell command that a tool call runs, if it runs one."""
    return claude_code.command_of(tool, arguments) or codex.command_of(tool, arguments)


def is_injected(text: str) -> bool:
    """Whether a client wrote this text of a user's message, and no person."""
    return (text := text.strip()).startswith((*claude_code.INJECTED, *codex.INJECTED)) or text in claude_code.PROBES
