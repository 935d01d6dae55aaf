"""Patches and what became of them: a decision for each file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from posixpath import normpath
from typing import Any

import msgspec

from sediment_assets.contracts.agent_facts import Witness
from sediment_assets.contracts.text import fingerprint
from sediment_assets.sources.codex.entries import HARNESS
from sediment_assets.sources.codex.responses import Response
from sediment_assets.sources.patches import added_lines, patch_texts, patched_files
from sediment_assets.sources.records import Line, Record
from sediment_assets.sources.wire import arguments_of, text_of

APPLIED = "Success. Updated the following files"
REFUSAL = "patch rejected by user"
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")


class Change(msgspec.Struct):
    type: str = ""
    content: str = ""
    unified_diff: str = ""
    move_path: str | None = None

    @property
    def added(self) -> list[str]:
        return self.content.removesuffix("\n").split("\n") if self.type == "add" else added_lines(self.unified_diff)


@dataclass
class _Call:
    tool: str
    arguments: dict[str, Any]
    response: Response
    recorded: dict[str, list[str]] = field(default_factory=dict)
    """The added lines of each file, by the client's own account."""

    def proposed(self) -> dict[str, list[str]]:
        folder = self.response.turn.cwd or self.response.session.cwd or "."
        folders = [folder, *([workdir] if isinstance(workdir := self.arguments.get("workdir"), str) else [])]
        return {_located(*folders, path): lines for path, lines in patched_files(self.tool, self.arguments).items()}


def _located(*steps: str) -> str:
    start = max(place for place, step in enumerate(steps) if not place or _ABSOLUTE.match(step))
    return steps[-1] if start == len(steps) - 1 else normpath("/".join(steps[start:]))


class Edits:
    """Judges a tool call when its output comes. Approval prompts are not saved, so an accept is implicit."""

    def __init__(self) -> None:
        self._open: dict[str, _Call] = {}
        self._refused: list[Record] = []
        self._corrected: list[Record] = []

    def person_spoke(self) -> None:
        self._corrected, self._refused = self._corrected + self._refused, []

    def called(self, call_id: str, item: dict[str, Any], response: Response) -> None:
        given = item.get("arguments") or item.get("input") or item.get("action")
        self._open[call_id] = _Call(str(item.get("name")), arguments_of(given), response)

    def applied(self, call_id: str, changes: Any) -> None:
        """A patch that a script applies has an id of its own, and belongs to the script that is running."""
        scripts = (call for call in reversed(self._open.values()) if call.tool == "exec")
        if call := self._open.get(call_id) or next(scripts, None):
            for path, change in msgspec.convert(changes, dict[str, Change]).items():
                call.recorded.setdefault(change.move_path or path, []).extend(change.added)

    def answered(self, call_id: str, output: Any, time: datetime, line: Line) -> Iterator[Record]:
        if (call := self._open.pop(call_id, None)) is None:
            return
        text, response = text_of(output), call.response
        refused = text.startswith(REFUSAL)
        files = call.recorded or (call.proposed() if refused or APPLIED in text else {})
        time = response.time if response.replayed else time
        common = {"session_id": response.session_id, "agent_harness": HARNESS, "call_id": call_id}
        raw = {"source": HARNESS, "tool_name": call.tool, "approval_policy": response.turn.approval_policy}
        times = {"occurred_at": time, "captured_at": time}
        witness = Witness.CODEX_FORK if response.replayed else Witness.CODEX
        for path, lines in files.items():
            fields = {"decision_id": f"{witness}{call_id}:{fingerprint(path)[:12]}", "file_path": path}
            verdict = {"accepted": not refused, "explicit": refused, "interaction_mode": "agent"}
            yield Record(
                "developer_decisions", common | times | fields | verdict | {"raw": raw | {"added_lines": lines}}, line
            )
        patch = "".join(patch_texts(call.tool, call.arguments)).strip() if files else ""
        if refused and files:
            fields = {"rejection_id": f"{HARNESS}:rejection:{call_id}", "file_path": next(iter(files))}
            yield (refusal := Record("rejected_edits", common | times | fields | {"proposed": patch, "raw": raw}, line))
            self._refused.append(refusal)
            return
        for refusal in [each for each in self._corrected if each.fields["file_path"] in files]:
            self._corrected.remove(refusal)
            before = refusal.fields
            link = {
                "retry_linkage_id": f"{HARNESS}:retry:{before['call_id']}:{call_id}",
                "file_path": before["file_path"],
                "tool_name": "Edit",
                "rejected_call_id": before["call_id"],
                "accepted_call_id": call_id,
                "raw": raw | {"same_text": before["proposed"] == patch},
            }
            yield Record("retry_linkages", common | times | link, line)
