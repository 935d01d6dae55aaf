"""Patches and what became of them: a decision for each file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sediment_assets.facts.agent import Witness
from sediment_assets.facts.records import AGAIN, Ignored, Line, Reading, Record
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.codex.entries import HARNESS
from sediment_assets.sources.codex.responses import Response
from sediment_assets.sources.codex.tool_calls import Files, ToolCall, changed_files, declined_by_person
from sediment_assets.sources.wire import text_of

_YIELDED = re.compile(r"Script running with cell ID (\S+)")


@dataclass(eq=False)
class _Call:
    id: str
    given: ToolCall
    response: Response
    applied: Files = field(default_factory=dict)
    refused: Files = field(default_factory=dict)
    patch_ids: dict[str, str] = field(default_factory=dict)
    """By path, the id by which telemetry knows a script's last patch."""
    yielded_at: dict[str, datetime] = field(default_factory=dict)
    """For the files that a script changed before it yielded."""
    ended: tuple[datetime, Line] | None = None
    """When the client last gave its own account of one of its patches."""

    @property
    def proposed(self) -> Files:
        return self.given.proposed(self.response.turn.cwd or self.response.session.cwd or ".")

    @property
    def text(self) -> str:
        lines = (line for added in (self.refused or self.applied).values() for line in added)
        return "".join(self.given.patches).strip() or "\n".join(lines)

    def record(self, table: str, time: datetime, line: Line, raw: dict[str, Any], **fields: Any) -> Record:
        response = self.response
        time = response.time if response.replayed else time
        common = {"session_id": response.session_id, "agent_harness": HARNESS, "occurred_at": time, "captured_at": time}
        known = {"source": HARNESS, "tool_name": self.given.tool, "approval_policy": response.turn.approval_policy}
        raw = known | {"called_at": response.time.isoformat()} | raw
        marks = tuple(f"{response.id} {mark}" for mark in response.marks) or (response.id,)
        return Record(table, common | fields | {"raw": raw}, line, marks=marks)


class Edits:
    """Judges a tool call when its output comes. Approval prompts are not saved, so an accept is implicit."""

    def __init__(self) -> None:
        self._open: list[_Call] = []
        self._running: dict[str, _Call] = {}  # the scripts that have yielded, by cell
        self._refused: list[_Call] = []
        self._corrected: list[_Call] = []

    def person_spoke(self) -> None:
        self._corrected, self._refused = self._corrected + self._refused, []

    def called(self, call_id: str, item: dict[str, Any], response: Response) -> None:
        response.tool_calls += 1
        self._open.append(_Call(call_id, ToolCall.of(item), response))

    def _maker(self, call_id: str, files: Files) -> _Call | None:
        """A script's patch has an id of its own. Of several scripts, it is that of the one that names its files."""
        makers = [call for call in self._open if call.id == call_id] or [
            call for call in (*self._running.values(), *self._open) if call.given.is_script
        ]
        if len(makers) > 1:
            makers = [call for call in makers if call.proposed.keys() & files.keys()] or makers
        return makers[-1] if makers else None

    def ended(self, call_id: str, patch: dict[str, Any], time: datetime, line: Line) -> Iterator[Reading]:
        files = changed_files(patch["changes"])
        applied = patch.get("success") is True or patch.get("status") == "completed"
        if not (call := self._maker(call_id, files)):
            yield Ignored(f"{HARNESS} patch of no recorded tool call")
            return
        call.ended = time, line
        for path, lines in files.items() if applied or declined_by_person(patch) else ():
            (call.applied if applied else call.refused).setdefault(path, []).extend(lines)
            call.patch_ids |= {path: call_id} if call_id != call.id else {}

    def answered(self, call_id: str, output: Any, time: datetime, line: Line) -> Iterator[Record]:
        calls = [call for call in self._open if call.id == call_id]
        if not calls:
            return
        self._open.remove(call := next(each for each in calls if each.response is calls[-1].response))
        yielded = _YIELDED.match(text_of(output))
        if call.given.tool == "wait" and not yielded:
            call = self._running.pop(str(call.given.arguments.get("cell_id")), call)
        if call.given.is_script and yielded:
            yield from self._close(self._running.pop(yielded[1], None))  # cells are numbered anew after a restart
            self._running[yielded[1]], call.yielded_at = call, dict.fromkeys(call.applied, time)
            return
        if not call.ended and call.given.patches:
            lone = call.response.tool_calls == 1
            if (verdict := call.given.verdict(output, lone and call.response.turn.asks_person)) is not None:
                (call.applied if verdict else call.refused).update(call.proposed)
        yield from self._judge(call, time, line)

    def unanswered(self) -> Iterator[Record]:
        """The patches of calls and scripts whose end is not recorded."""
        for call in (*self._running.values(), *self._open):
            yield from self._close(call)

    def _close(self, call: _Call | None) -> Iterator[Record]:
        if call and call.ended:
            yield from self._judge(call, *call.ended)

    def _judge(self, call: _Call, time: datetime, line: Line) -> Iterator[Record]:
        witness = Witness.CODEX_FORK if call.response.replayed else Witness.CODEX
        call.refused = {path: lines for path, lines in call.refused.items() if path not in call.applied}
        for path, lines in (call.refused | call.applied).items():
            fields = {"decision_id": f"{witness}{call.id}:{fingerprint(path)[:12]}", "file_path": path}
            verdict = {"accepted": path in call.applied, "explicit": path in call.refused, "interaction_mode": "agent"}
            raw = {"added_lines": lines} | ({"patch_id": call.patch_ids[path]} if path in call.patch_ids else {})
            judged_at = call.yielded_at.get(path, time)
            yield call.record("developer_decisions", judged_at, line, raw, call_id=call.id, **fields, **verdict)
        for before in [each for each in self._corrected if next(iter(each.refused)) in call.applied]:
            self._corrected.remove(before)
            link = {
                "retry_linkage_id": f"{HARNESS}:retry:{before.id}:{call.id}",
                "file_path": next(iter(before.refused)),
                "tool_name": "Edit",
                "rejected_call_id": before.id,
                "accepted_call_id": call.id + AGAIN * (call.id == before.id),
            }
            pair = {"same_text": before.text == call.text, "rejected_called_at": before.response.time.isoformat()}
            yield call.record("retry_linkages", time, line, pair, **link)
        if call.refused:
            fields = {"rejection_id": f"{HARNESS}:rejection:{call.id}", "file_path": next(iter(call.refused))}
            yield call.record("rejected_edits", time, line, {}, call_id=call.id, proposed=call.text, **fields)
            self._refused.append(call)
