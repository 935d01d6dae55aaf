"""Edits and what became of them: decisions, refused text, and the retries that followed a correction."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PureWindowsPath
from posixpath import normpath
from typing import Any, NamedTuple

import msgspec

from sediment_assets.facts.records import AGAIN, Line, Record
from sediment_assets.sources.claude_code.entries import HARNESS, Block, Change, Permission, Turn
from sediment_assets.sources.claude_code.messages import result_text
from sediment_assets.sources.claude_code.responses import Response
from sediment_assets.sources.claude_code.results import REFUSED, STOPPED
from sediment_assets.sources.claude_code.tool_ids import Use
from sediment_assets.sources.claude_code.tree import Node
from sediment_assets.sources.claude_code.vocabulary import NEW_TEXT, edited_path, new_text

REFUSAL = "The user doesn't want to proceed with this tool use."
FEEDBACK_OPENS = "the user said:"
_FEEDBACK_ENDS = re.compile(r"\n\nNote: The user's next message may contain|<system-reminder>|</tool_use_error>")


class Hunk(msgspec.Struct):
    lines: list[str]


class Edit(NamedTuple):
    id: str
    tool_name: str
    file_path: str
    text: str
    response: Response

    @property
    def called_at(self) -> str:
        return self.response.first.timestamp.isoformat()


class Result(NamedTuple):
    """A result that is a verdict, if its call turns out to be an edit."""

    applied: bool
    explicit: bool
    details: dict[str, Any]
    time: datetime
    line: Line
    position: int


@dataclass
class Refusal:
    edit: Edit
    corrected_at: int | None


def _edit(tool_id: str, block: Block, response: Response) -> Edit:
    return Edit(tool_id, block.name, edited_path(block.input), new_text(block.name, block.input), response)


def _change(recorded: object) -> dict[str, Any]:
    change = recorded if isinstance(recorded, Change) else Change()
    details = {"user_modified": change.user_modified if isinstance(change.user_modified, bool) else None}
    if change.structured_patch:
        with suppress(ValueError):
            hunks = msgspec.convert(change.structured_patch, list[Hunk])
            return details | {"added_lines": [line[1:] for hunk in hunks for line in hunk.lines if line[:1] == "+"]}
    return details


def _refusal(text: str, turn: Turn | None) -> dict[str, Any] | None:
    """What a person said on refusing; None if nobody refused. The line's fields, where it has them, beat its words."""
    permission, worded = (turn and turn.permission_decision) or Permission(), REFUSED.match(text)
    if turn and turn.tool_denial_by_person is not None:
        refused = turn.tool_denial_by_person
    elif permission.decision == "reject":
        refused = permission.by_person
    else:
        refused = turn.tool_denial_kind == "user-rejected" if turn and turn.tool_denial_kind else bool(worded)
    if not refused or STOPPED in text:
        return None
    if worded:
        text = "".join(re.split(FEEDBACK_OPENS, text, maxsplit=1, flags=re.IGNORECASE)[1:])
    words = _FEEDBACK_ENDS.split(text)[0].strip() if worded or (turn and turn.holds_persons_words) else ""
    return {"feedback": words} if words else {}


def _result(block: Block, turn: Turn, position: int, line: Line) -> Result | None:
    alone = sum(other.type == "tool_result" for other in turn.message.blocks) == 1  # else its fields may be another's
    if block.is_error:
        said = _refusal(result_text(block), turn if alone else None)
        return None if said is None else Result(False, True, said, turn.timestamp, line, position)
    permission = (alone and turn.permission_decision) or Permission()
    approved = permission.decision == "accept" and permission.by_person
    return Result(True, approved, _change(turn.tool_use_result if alone else {}), turn.timestamp, line, position)


def _record(table: str, edit: Edit, result: Result, raw: dict[str, Any], **fields: Any) -> Record:
    common: dict[str, Any] = {
        "session_id": edit.response.first.own_session_id,
        "agent_harness": HARNESS,
        "file_path": edit.file_path,
        "occurred_at": result.time,
        "captured_at": result.time,
        "raw": {"source": HARNESS, "tool_name": edit.tool_name, "called_at": edit.called_at} | raw,
    }
    if (cwd := edit.response.first.cwd) and edit.file_path and not PureWindowsPath(edit.file_path).anchor:
        common["raw"] |= {"real_path": normpath(f"{cwd}/{edit.file_path}")}
    return Record(table, common | fields, result.line, marks=edit.response.marks)


class Edits:
    """Judges each edit as soon as both its call and its result are known. They are written in either order."""

    def __init__(self, flags: tuple[str, ...]) -> None:
        self._flags = {"flags": list(flags)} if flags else {}
        self.permission_mode: str | None = None
        self._edits: dict[Use, Edit | None] = {}
        self._results: dict[Use, Result | None] = {}
        self._refusals: defaultdict[tuple[str | None, str], list[Refusal]] = defaultdict(list)
        self._uncorrected: list[Refusal] = []

    def person_spoke(self, position: int) -> None:
        while self._uncorrected:
            self._uncorrected.pop().corrected_at = position

    def add(self, turn: Turn, node: Node, line: Line) -> Iterator[Record]:
        if response := node.response:
            for use in node.calls:
                block = response.uses[use]
                self._edits[use] = _edit(use.id, block, response) if block.name in NEW_TEXT else None
        for use, (block, _) in node.results.items():
            if use not in self._results:
                is_other_tool = use in self._edits and self._edits[use] is None
                self._results[use] = None if is_other_tool else _result(block, turn, node.position, line)
        for use in (*node.calls, *node.results):
            if (edit := self._edits.get(use)) and (result := self._results.get(use)):
                yield from self._judge(edit, result)
                self._edits[use] = self._results[use] = None

    def _judge(self, edit: Edit, result: Result) -> Iterator[Record]:
        mode = {"permission_mode": self.permission_mode} if self.permission_mode else {}
        yield _record(
            "developer_decisions",
            edit,
            result,
            (result.details if result.applied else {}) | mode | self._flags,
            decision_id=f"{HARNESS}:decision:{edit.id}",
            call_id=edit.id,
            accepted=result.applied,
            explicit=result.explicit,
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
                {
                    "rejected_tool_name": refused.tool_name,
                    "rejected_called_at": refused.called_at,
                    "same_text": refused.text == retry.text,
                },
                retry_linkage_id=f"{HARNESS}:retry:{refused.id}:{retry.id}",
                tool_name="Write" if retry.tool_name == "Write" else "Edit",
                rejected_call_id=refused.id,
                accepted_call_id=retry.id + AGAIN * (retry.id == refused.id),
            )._replace(marks=tuple(map(" ".join, zip(refused.response.marks, retry.response.marks, strict=True))))
