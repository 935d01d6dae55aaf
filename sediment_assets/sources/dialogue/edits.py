"""Edits and what became of them: decisions, refused text, and the retries that followed a correction."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC
from pathlib import PureWindowsPath
from posixpath import normpath
from typing import Any

from sediment_assets.facts.records import AGAIN, Record
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.dialogue.turns import Response, Said, Use
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.vocabulary import Edit, edits_of, proposed_by


@dataclass(eq=False)
class _Judged:
    agent: str
    place: Workplace
    response: Response
    use: Use
    edits: list[Edit]

    @property
    def text(self) -> str:
        return proposed_by(self.use.tool, self.use.arguments)

    def record(self, table: str, path: str, raw: dict[str, Any], **fields: Any) -> Record:
        response, time = self.response, self.use.ended_at or self.response.time
        known = {
            "source": self.agent,
            "tool_name": self.use.tool,
            "called_at": response.time.astimezone(UTC).isoformat(),
        }
        if (folder := response.folder or self.place.folder) and not PureWindowsPath(path).anchor:
            known["real_path"] = normpath(f"{folder}/{path}")
        common = {"session_id": self.place.session_id, "agent_harness": self.agent, "file_path": path}
        fields |= common | {"occurred_at": time, "captured_at": time, "raw": known | raw}
        return Record(table, fields, response.line, marks=(response.id,))

    def decisions(self) -> Iterator[Record]:
        use = self.use
        verdict = {"accepted": use.verdict != "refused", "explicit": use.verdict != "applied"}
        for edit in self.edits:
            name = f"{self.agent}:decision:{fingerprint(self.response.id, use.id, edit.path)[:32]}"
            raw = use.details | ({"added_lines": edit.added} if edit.in_patch else {})
            fields = {"decision_id": name, "call_id": use.id, "interaction_mode": "agent"}
            yield self.record("developer_decisions", edit.path, raw, **fields, **verdict)

    def rejection(self) -> Record:
        raw = {"feedback": words} if (words := (self.use.feedback or "").strip()) else {}
        fields = {"rejection_id": f"{self.agent}:rejection:{self.use.id}", "call_id": self.use.id}
        return self.record("rejected_edits", self.edits[0].path, raw, proposed=self.text, **fields)

    def corrects(self, refused: "_Judged") -> bool:
        """Whether the model made this edit of the refused file after it heard the refusal and a person's words."""
        heard = self.response.heard
        if refused.response not in heard or refused.edits[0].path not in (edit.path for edit in self.edits):
            return False
        since = heard[heard.index(refused.response) :]
        return bool(refused.use.feedback) or any(isinstance(turn, Said) and turn.by_person for turn in since)

    def retry(self, refused: "_Judged") -> Record:
        before, after = refused.use, self.use
        raw = {
            "rejected_tool_name": before.tool,
            "rejected_called_at": refused.response.time.astimezone(UTC).isoformat(),
            "same_text": refused.text == self.text,
        }
        return self.record(
            "retry_linkages",
            refused.edits[0].path,
            raw,
            retry_linkage_id=f"{self.agent}:retry:{before.id}:{after.id}",
            tool_name="Write" if self.edits[0].removed is None and not self.edits[0].in_patch else "Edit",
            rejected_call_id=before.id,
            accepted_call_id=after.id + AGAIN * (after.id == before.id),
        )._replace(marks=(f"{refused.response.id} {self.response.id}",))


def edit_facts(agent: str, place: Workplace, responses: Iterable[Response]) -> Iterator[Record]:
    refusals: list[_Judged] = []
    for response, use in ((each, use) for each in responses for use in each.uses if use.verdict):
        if not (edits := [edit for edit in edits_of(use.tool, use.arguments) if edit.path.strip()]):
            continue
        judged = _Judged(agent, place, response, use, edits)
        yield from judged.decisions()
        if use.verdict == "refused":
            refusals.append(judged)
            yield judged.rejection()
            continue
        for refused in list(filter(judged.corrects, refusals)):
            refusals.remove(refused)
            yield judged.retry(refused)
