"""Agents' tool calls and messages in common terms, so that no table knows an agent.

Facts keep each agent's own tool calls, and a gateway's log does not say whose they are, so every agent is asked. This
module imports the agents' vocabularies and not their readers, since a table is recomputed when its imports change.
"""

import json
import re
from collections.abc import Sequence
from posixpath import join
from typing import Any, NamedTuple, get_args

from sediment_assets.facts.records import EXIT_CODES
from sediment_assets.shapes.scalars import AgentHarness
from sediment_assets.sources.claude_code import noise as claude_code_noise
from sediment_assets.sources.claude_code import results as claude_code_results
from sediment_assets.sources.claude_code import vocabulary as claude_code
from sediment_assets.sources.codex import noise as codex_noise
from sediment_assets.sources.codex import results as codex_results
from sediment_assets.sources.codex import vocabulary as codex
from sediment_assets.sources.copilot import dialect as copilot
from sediment_assets.sources.cursor import dialect as cursor
from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.gemini import dialect as gemini
from sediment_assets.sources.noise import NOTE, WHOLE, block, told_apart, without_colour
from sediment_assets.sources.opencode import dialect as opencode
from sediment_assets.sources.pi import dialect as pi
from sediment_assets.sources.results import Result

READER_ID = f"^({'|'.join(get_args(AgentHarness))}|otlp):"
"""Matches the id of a fact about an edit that one of our readers made."""
STATED_FOLDER = r'(?:"cwd": "|<cwd>|(?:Primary w|W)orking directory: )((?:[^"\\<]|\\[\\u])+)'
STATED_BRANCH = r'(?:"git_branch": "|Current branch: )((?:[^"\\]|\\u)+)'
"""Where a session works, in the JSON of a call's `raw` payload or of a client's opening messages."""
_DIALECTS = [module.DIALECT for module in (copilot, gemini, opencode, pi, cursor)]
_TOOLS = {name: like for dialect in _DIALECTS for name, like in dialect.tools.items()}
_KEYS = {name: like for dialect in _DIALECTS for name, like in dialect.keys.items()}
_MISFIT = re.compile("|".join(f"(?:{dialect.misfit})" for dialect in _DIALECTS))
_IN_PROMPTS = [block(NOTE, WHOLE), *claude_code_noise.IN_PROMPTS, *codex_noise.IN_PROMPTS]
_IN_PROMPTS += [form for dialect in _DIALECTS for form in dialect.in_prompts]
_APPENDED = re.compile(rf"\n(?=<(?:{claude_code_noise.REMINDER}|{copilot.APPENDED}|{NOTE})>)")
_TAG = re.compile(r"</?[a-z_-]+>")


class Edit(NamedTuple):
    """What a tool call's arguments say of one file."""

    path: str
    added: list[str]
    removed: list[str] | None
    """None if it writes a whole file or cell anew, or deletes it."""
    in_patch: bool
    """A patch may change several files, and names each from a folder that it does not state."""


def _renamed(arguments: dict[str, Any]) -> dict[str, Any]:
    renamed = {_KEYS[key]: value for key, value in arguments.items() if key in _KEYS} | arguments
    if isinstance(edits := arguments.get("edits"), list):
        renamed["edits"] = [_renamed(each) if isinstance(each, dict) else each for each in edits]
    return renamed


def _translated(tool: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """In Claude Code's or Codex's terms. A name such as `create` may be any tool's, so the arguments must fit too."""
    if not (like := _TOOLS.get(tool)):
        return tool, arguments
    renamed = _renamed(arguments)
    fits = like not in claude_code.NEW_TEXT or (
        "file_path" in renamed and renamed.keys() & {claude_code.NEW_TEXT[like], "edits"}
    )
    return (like, renamed) if fits else (tool, arguments)


def edits_of(tool: str, arguments: dict[str, Any]) -> list[Edit]:
    tool, arguments = _translated(tool, arguments)
    if tool in claude_code.NEW_TEXT:
        added, removed = claude_code.added_lines(tool, arguments), claude_code.removed_lines(tool, arguments)
        return [Edit(claude_code.edited_path(arguments), added, removed, in_patch=False)]
    files = codex.patched_files(tool, arguments)
    dropped = files and codex.patched_files(tool, arguments, signs="-+")
    return [
        Edit(path, added, dropped[path] if added or dropped[path] else None, in_patch=True)
        for path, added in files.items()
    ]


def proposed_by(tool: str, arguments: dict[str, Any]) -> str:
    """What an edit writes: its new text, or its patch."""
    tool, arguments = _translated(tool, arguments)
    if tool in claude_code.NEW_TEXT:
        return claude_code.new_text(tool, arguments)
    return "".join(codex.patch_texts(tool, arguments)).strip()


def replacement_of(arguments: dict[str, Any]) -> tuple[str, str]:
    """The text that an edit replaces, and the text that it writes. Both are blank for a patch."""
    keys, arguments = dict.fromkeys(claude_code.NEW_TEXT.values()), _renamed(arguments)
    new = (text for key in keys for text in claude_code.texts_at(arguments, key))
    return "\n".join(claude_code.texts_at(arguments, claude_code.OLD_TEXT)), "\n".join(new)


def quoted_by(tool: str, arguments: dict[str, Any]) -> list[str]:
    """The passages that an edit expects its files to hold."""
    tool, arguments = _translated(tool, arguments)
    texts = claude_code.texts_at(arguments, claude_code.OLD_TEXT) + codex.quoted_texts(tool, arguments)
    return [text for text in texts if text.strip()]


def is_misfit(result: Any) -> bool:
    """Whether a failed edit's result blames its text, and not a permission, a missing file or one not yet read."""
    patterns = (claude_code_results.MISFIT, codex_results.MISFIT)
    return bool(_MISFIT.match(text := str(result))) or any(pattern.search(text) for pattern in patterns)


def command_of(tool: str, arguments: dict[str, Any]) -> str | None:
    """The shell command that a tool call runs, if it runs one."""
    tool, arguments = _translated(tool, arguments)
    return claude_code.command_of(tool, arguments) or codex.command_of(tool, arguments)


def folder_of(arguments: dict[str, Any], client: dict[str, Any]) -> str:
    """Where a command starts. `client` is the `raw` payload of its call."""
    return join(str(client.get("cwd") or ""), str(_renamed(arguments).get("workdir") or ""))


def process_of(tool: str, arguments: dict[str, Any]) -> str | None:
    """The running command whose further output a tool call fetches, if it does."""
    tool, arguments = _translated(tool, arguments)
    key = (claude_code.POLLS | codex.POLLS).get(tool)
    return str(arguments[key]) if key in arguments else None


def result_of(result: Any, dialects: Sequence[Dialect] = _DIALECTS) -> Result:
    text = result if isinstance(result, str) else json.dumps(result)
    others = filter(None, (dialect.result_of(text) for dialect in dialects))
    return codex_results.result_of(text) or next(others, None) or claude_code_results.result_of(text)


def command_result(tool: str, results: list[Any], client: dict[str, Any], tool_call_id: str = "") -> Result:
    """How a command ended, from the result of its tool call and those of the calls that asked after it."""
    *_, last = each = [result_of(result, [one for one in _DIALECTS if tool in one.tools]) for result in results]
    if isinstance(codes := client.get(EXIT_CODES), dict) and isinstance(code := codes.get(tool_call_id), int):
        last = last._replace(status="error" if code else "ok", exit_code=code)
    if tool in claude_code.SHELLS and last.status == "ok" and claude_code_results.states_failures(client):
        last = last._replace(exit_code=0)
    return last._replace(output="".join(result.output for result in each))


def own_words(text: str) -> str:
    """What a person said in the text of a user's message, as captured or as a row has it. Empty if nothing."""
    return told_apart(without_colour(text), _IN_PROMPTS, _APPENDED).words


def without_noise(text: str) -> str:
    """The text of a message that is not the model's, with only what was said and what the model may have needed."""
    return told_apart(without_colour(text), _IN_PROMPTS, _APPENDED).shown


def result_without_noise(text: str) -> str:
    """A tool's output, without the reminders that a client put around it."""
    return told_apart(without_colour(text), claude_code_noise.IN_RESULTS, _APPENDED).shown


def as_note(noise: str) -> str:
    """For noise that is all that the model was told before it answered."""
    return f"<{NOTE}>{_TAG.sub('', without_colour(noise)).strip()}</{NOTE}>"
