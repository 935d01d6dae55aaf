"""The patches in a tool call, and what its output says became of them."""

import re
from contextlib import suppress
from posixpath import normpath
from typing import Any, NamedTuple, Self

import msgspec

from sediment_assets.sources.codex.results import BY_PERSON, INTERRUPTED, REFUSED
from sediment_assets.sources.codex.vocabulary import added_lines, patch_texts, patched_files
from sediment_assets.sources.wire import arguments_of, text_of

APPLIED = "Success. Updated the following files"
_SCRIPT_REFUSED = re.compile(rf"Script error:\s*(?:Error: )?patch {BY_PERSON}.*\s*\Z")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
Files = dict[str, list[str]]
"""The added lines, by path."""


class _Change(msgspec.Struct):
    type: str = ""
    content: str = ""
    unified_diff: str = ""
    move_path: str | None = None

    @property
    def added(self) -> list[str]:
        return self.content.removesuffix("\n").split("\n") if self.type == "add" else added_lines(self.unified_diff)


def changed_files(changes: Any) -> Files:
    """From the client's own account of a patch."""
    return {each.move_path or path: each.added for path, each in msgspec.convert(changes, dict[str, _Change]).items()}


def declined_by_person(patch: dict[str, Any]) -> bool:
    """A rule, a hook and the reviewing model also decline patches, and say why."""
    reason = str(patch.get("stderr") or "")
    return bool(REFUSED.match(reason)) or (patch.get("status") == "declined" and not reason)


def _located(*steps: str) -> str:
    start = max(place for place, step in enumerate(steps) if not place or _ABSOLUTE.match(step))
    return steps[-1] if start == len(steps) - 1 else normpath("/".join(steps[start:]))


class ToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, item: dict[str, Any]) -> Self:
        return cls(
            str(item.get("name")), arguments_of(item.get("arguments") or item.get("input") or item.get("action"))
        )

    @property
    def is_script(self) -> bool:
        return self.tool == "exec"

    @property
    def patches(self) -> list[str]:
        return patch_texts(self.tool, self.arguments)

    def proposed(self, folder: str) -> Files:
        folders = [folder, *([workdir] if isinstance(workdir := self.arguments.get("workdir"), str) else [])]
        return {_located(*folders, path): lines for path, lines in patched_files(self.tool, self.arguments).items()}

    def verdict(self, output: Any, waits_for_person: bool) -> bool | None:
        """Whether its patches were applied or refused by a person; None if neither is known.

        "No, and tell Codex what to do" leaves only an interrupt. A lone patch waits for nothing but that answer.
        """
        text = text_of(output)
        with suppress(ValueError):
            text = msgspec.json.decode(text, type=_Wrapped).output
        if self.is_script:
            refused = len(self.patches) == 1 and _SCRIPT_REFUSED.search(text)
            steps = re.findall(r"\bawait\b\s*([\w.]*)", str(self.arguments.get("input")))
        else:
            refused, steps = REFUSED.match(text), [f"tools.{self.tool}"]
        if refused or (waits_for_person and steps == ["tools.apply_patch"] and INTERRUPTED.match(text)):
            return False
        return APPLIED in text or None


class _Wrapped(msgspec.Struct):
    output: str
