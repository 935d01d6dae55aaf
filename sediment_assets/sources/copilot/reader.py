"""A session is a log of events, in which those of subagents come between its own."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from sediment_assets.facts.records import Line, Source
from sediment_assets.sources.copilot.dialect import COMPACTED, REFUSED
from sediment_assets.sources.dialogue.transcript import Transcript
from sediment_assets.sources.dialogue.turns import Name, Objects, Response, Said, Time, Turn, Usage, awaiting, counted
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.wire import SEALED_REASONING

_FAMILIES = ("abort", "assistant", "hook", "model", "permission", "session", "skill", "subagent", "tool", "tool_search")
"""Of the events that add nothing to a conversation, but for those that are read."""


class _Event(Struct, rename="camel"):
    type: str
    timestamp: Time
    data: dict[str, Any]
    agent_id: str | None = None


class _Context(Struct, rename="camel"):
    cwd: str = ""
    branch: str | None = None
    head_commit: str | None = None
    repository: str | None = None
    repository_host: str = "github.com"


class _Tokens(Struct, rename="camel"):
    api_call_id: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


@dataclass
class _Thread:
    system: list[Turn] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    compacting: int | None = None
    """How many turns a compaction sums up. The conversation goes on meanwhile."""
    tokens: _Tokens = field(default_factory=_Tokens)

    def hear(self, data: dict[str, Any]) -> None:
        said = Said("user", [convert(data.get("transformedContent") or data["content"], str)])
        said.by_person = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
        said.flags |= {"documents_omitted"} if data.get("attachments") else set()
        self.prompts += [data["content"]] if said.by_person else []
        repeated = any(isinstance(last, Said) and last.blocks == said.blocks for last in self.turns[-1:])
        self.turns += [] if repeated and not said.by_person else [said]  # it is logged when queued, and when sent

    def compact(self, summary: str) -> None:
        prompts = "".join(f"<user_message>\n{prompt}\n</user_message>\n" for prompt in self.prompts)
        text = (
            f"{COMPACTED}\n\nYou were originally given instructions from a user over one or more turns. Here were the "
            f"user messages:\n{prompts}\nHere is a summary of the prior context:\n<summary>\n{summary}\n</summary>\n"
        )
        self.turns[: self.compacting], self.compacting = [Said("user", [text], {"compacted"})], None


class Session(Transcript):
    agent = "copilot"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._threads: defaultdict[str | None, _Thread] = defaultdict(_Thread)
        self._folder: str | None = None
        self._model: str | None = None
        self._answers: dict[str, dict[str, Any]] = {}
        """What a person said when asked for permission, by tool call."""

    def take(self, record: dict[str, Any], line: Line) -> str | None:
        event = convert(record, _Event)
        data, subagent = event.data, event.agent_id or event.data.get("parentToolCallId")
        thread = self._threads[subagent]
        match event.type:
            case "session.start":
                context, self.version = convert(data.get("context") or {}, _Context), data.get("copilotVersion")
                origin = context.repository and f"https://{context.repository_host}/{context.repository}"
                name, self._model = convert(data["sessionId"], Name), data.get("selectedModel")
                self.place = Workplace(name, context.cwd, context.branch, origin, context.head_commit)
            case "session.resume" | "session.context_changed":
                self._folder = convert(data.get("context") or data, _Context).cwd or self._folder
            case "session.model_change" if not subagent:
                self._model = data["newModel"]
            case "system.message":
                thread.system = [Said("system", [convert(data["content"], str)])]
            case "user.message":
                thread.hear(data)
            case "system.notification":
                thread.turns.append(Said("user", [convert(data["content"], str)]))
            case "session.usage_record":
                thread.tokens = counted(data["usage"], _Tokens)
            case "assistant.message":
                self._respond(thread, event, line, bool(subagent))
            case "permission.completed" if data.get("decisionSource"):
                self._answers[data.get("toolCallId", "")] = data
            case "tool.execution_complete":
                self._answer(thread, event)
            case "session.compaction_start":
                thread.compacting = len(thread.turns)
            case "session.compaction_complete" if data.get("success") and data.get("summaryContent"):
                thread.compact(data["summaryContent"])
            case "session.context_cleared":
                self._threads[subagent] = _Thread(thread.system)
            case "session.truncation":
                thread.turns.append(Said("user", [], {"microcompacted"}))
            case other if other.partition(".")[0] not in _FAMILIES:
                return f"event type {other}"
        return None

    def _respond(self, thread: _Thread, event: _Event, line: Line, in_subagent: bool) -> None:
        data, last = event.data, thread.turns[-1] if thread.turns else None
        self.require_session()
        if isinstance(last, Response) and data.get("chunkIndex") and last.provider_id == data.get("apiCallId"):
            response = last
        else:
            response = Response(convert(data["messageId"], Name), event.timestamp, line, thread.system + thread.turns)
            response.model = data.get("model") or (None if in_subagent else self._model)
            response.provider_id, response.folder = data.get("apiCallId"), self._folder
            response.prompt_flags |= {"subagent"} if in_subagent else set()
            thread.turns.append(response)
            self.responses.append(response)
        tokens = thread.tokens if thread.tokens.api_call_id == response.provider_id else _Tokens()
        written = counted(data, _Tokens).output_tokens or tokens.output_tokens
        response.usage = Usage(tokens.input_tokens, written, tokens.cache_read_tokens, tokens.cache_write_tokens)
        response.say(data.get("reasoningText"), "reasoning")
        response.say(data.get("content"))
        response.flags |= {SEALED_REASONING} if data.get("encryptedContent") else set()
        for request in convert(data.get("toolRequests") or [], Objects):
            response.call(request["toolCallId"], request["name"], request.get("arguments"))

    def _answer(self, thread: _Thread, event: _Event) -> None:
        data = event.data
        if not (use := awaiting(thread.turns, data["toolCallId"])):
            return
        asked, given = self._answers.pop(data["toolCallId"], {}), data.get("result") or {}
        by_person, answer = asked.get("decisionSource") == "human_response", asked.get("result") or {}
        use.ended_at = event.timestamp
        use.result = convert(given.get("content") or (data.get("error") or {}).get("message") or "", str)
        if convert(data["success"], bool):
            use.verdict = "approved" if by_person and str(answer.get("kind")).startswith("approved") else "applied"
            use.patched(given.get("detailedContent"))
        elif by_person and answer.get("kind") == "denied-interactively-by-user":
            use.verdict, use.feedback = "refused", convert(answer.get("feedback"), str | None)
        elif not asked and REFUSED.match(use.result):  # older versions do not say who decided
            use.verdict, use.feedback = "refused", use.result.partition("feedback:")[2]


def _is_own(record: dict[str, Any]) -> bool:
    kinds = ("session.start", "user.message", "assistant.message")
    return record.get("type") in kinds and record.keys() >= {"data", "timestamp"}


def _folders() -> list[Path]:
    return [Path(os.environ.get("COPILOT_HOME") or "~/.copilot", "session-state").expanduser()]


READER = Session.reader(_is_own, _folders, r"^[^/]+(?:/events)?\.jsonl$")
