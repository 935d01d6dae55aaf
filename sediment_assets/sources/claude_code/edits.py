"""Edits and what became of them: decisions, refused text, and the retries that followed a correction."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from sediment_assets.sources.claude_code.entries import HARNESS, Block, Change, Turn
from sediment_assets.sources.claude_code.messages import result_text
from sediment_assets.sources.claude_code.responses import Response
from sediment_assets.sources.records import Line, Record

TEXT_KEYS = {"Edit": "new_string", "MultiEdit": "new_string", "Write": "content", "NotebookEdit": "new_source"}
REFUSAL = "The user doesn't want to proceed with this tool use."
FEEDBACK_OPENS = "the user said:"
FEEDBACK_ENDS = "\n\nNote: The user's next message may contain"


class Hunk(msgspec.Struct):
    lines: list[str]


class Edit(NamedTuple):
    id: str
    tool_name: str
    file_path: str
    text: str
    response: Response


class Result(NamedTuple):
    """A result that is a verdict, if its call turns out to be an edit."""

    applied: bool
    details: dict[str, Any]
    time: datetime
    line: Line
    position: int


@dataclass
class Refusal:
    edit: Edit
    corrected_at: int | None


def text_at(value: Any, key: str) -> str:
    return text if isinstance(value, dict) and isinstance(text := value.get(key), str) else ""


def _edit(tool_id: str, block: Block, response: Response) -> Edit:
    pieces = edits if isinstance(edits := block.input.get("edits"), list) else [block.input]
    text = "\n".join(text_at(piece, TEXT_KEYS[block.name]) for piece in pieces)
    path = text_at(block.input, "file_path") or text_at(block.input, "notebook_path")
    return Edit(tool_id, block.name, path, text, response)


def _change(recorded: object) -> dict[str, Any]:
    change = recorded if isinstance(recorded, Change) else Change()
    details = {"user_modified": change.user_modified if isinstance(change.user_modified, bool) else None}
    if change.structured_patch:
        with suppress(ValueError):
            hunks = msgspec.convert(change.structured_patch, list[Hunk])
            return details | {"added_lines": [line[1:] for hunk in hunks for line in hunk.lines if line[:1] == "+"]}
    return details


def _feedback(refusal: str) -> dict[str, Any]:
    words = refusal.partition(FEEDBACK_OPENS)[2].partition(FEEDBACK_ENDS)[0].strip()
    return {"feedback": words} if words else {}


def _record(table: str, edit: Edit, result: Result, raw: dict[str, Any], **fields: Any) -> Record:
    common = {
        "session_id": edit.response.first.session_id,
        "agent_harness": HARNESS,
        "file_path": edit.file_path,
        "occurred_at": result.time,
        "captured_at": result.time,
        "raw": {"source": HARNESS, "tool_name": edit.tool_name} | raw,
    }
    return Record(table, common | fields, result.line)


class Edits:
    """Judges each edit as soon as both its call and its result are known. They are written in either order."""

    def __init__(self) -> None:
        self.permission_mode: str | None = None
        self._edits: dict[str, Edit | None] = {}
        self._results: dict[str, Result | None] = {}
        self._refusals: defaultdict[tuple[str | None, str], list[Refusal]] = defaultdict(list)
        self._uncorrected: list[Refusal] = []

    def person_spoke(self, position: int) -> None:
        while self._uncorrected:
            self._uncorrected.pop().corrected_at = position

    def add(self, turn: Turn, response: Response | None, position: int, line: Line) -> Iterator[Record]:
        for block in turn.message.blocks:
            if response and block.type == "tool_use" and (tool_id := block.id) and tool_id not in self._edits:
                self._edits[tool_id] = _edit(tool_id, block, response) if block.name in TEXT_KEYS else None
            elif block.type == "tool_result" and (tool_id := block.tool_use_id) and tool_id not in self._results:
                is_other_tool = tool_id in self._edits and self._edits[tool_id] is None
                self._results[tool_id] = None if is_other_tool else self._result(block, turn, position, line)
            else:
                continue
            if (edit := self._edits.get(tool_id)) and (result := self._results.get(tool_id)):
                yield from self._judge(edit, result)
                self._edits[tool_id] = self._results[tool_id] = None

    def _result(self, block: Block, turn: Turn, position: int, line: Line) -> Result | None:
        if not block.is_error:
            alone = sum(other.type == "tool_result" for other in turn.message.blocks) == 1
            return Result(True, _change(turn.tool_use_result if alone else {}), turn.timestamp, line, position)
        text = result_text(block)
        return Result(False, _feedback(text), turn.timestamp, line, position) if text.startswith(REFUSAL) else None

    def _judge(self, edit: Edit, result: Result) -> Iterator[Record]:
        mode = {"permission_mode": self.permission_mode} if self.permission_mode else {}
        yield _record(
            "developer_decisions",
            edit,
            result,
            (result.details if result.applied else {}) | mode,
            decision_id=f"{HARNESS}:decision:{edit.id}",
            call_id=edit.id,
            accepted=result.applied,
            explicit=not result.applied,  # a clicked "yes" and an allow rule leave the same record
            interaction_mode="agent",
        )
        refusals = self._refusals[edit.response.first.thread, edit.file_path]
        if result.applied:
            yield from _retries(refusals, edit, result)
            return
        fields = {"rejection_id": f"{HARNESS}:rejection:{edit.id}", "call_id": edit.id, "proposed": edit.text}
        yield _record("rejected_edits", edit, result, result.details, **fields)
        refusal = Refusal(edit, result.position if result.details else None)
        if edit.file_path:
            refusals.append(refusal)
        if refusal.corrected_at is None:
            self._uncorrected.append(refusal)


def _retries(refusals: list[Refusal], retry: Edit, result: Result) -> Iterator[Record]:
    """Link and remove the refusals whose correction came before the model began this edit."""
    for refusal in refusals.copy():
        if refusal.corrected_at is not None and refusal.corrected_at < retry.response.position:
            refusals.remove(refusal)
            refused = refusal.edit
            yield _record(
                "retry_linkages",
                retry,
                result,
                {"rejected_tool_name": refused.tool_name, "same_text": refused.text == retry.text},
                retry_linkage_id=f"{HARNESS}:retry:{refused.id}:{retry.id}",
                tool_name="Write" if retry.tool_name == "Write" else "Edit",
                rejected_call_id=refused.id,
                accepted_call_id=retry.id,
            )
