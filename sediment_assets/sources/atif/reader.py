"""A trajectory is one JSON document. Each step of its agent is a call, whose prompt is the steps before it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, convert

from sediment_assets.facts.records import Ignored, Line, Reading, Record, Source
from sediment_assets.shapes.scalars import AgentHarness
from sediment_assets.shapes.text import fingerprint
from sediment_assets.sources.atif.writing import IDS, OURS, Json
from sediment_assets.sources.dialogue.calls import call_facts
from sediment_assets.sources.dialogue.edits import edit_facts
from sediment_assets.sources.dialogue.turns import Objects, Response, Said, Turn, Usage, Use
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.reader import Reader, Workplace
from sediment_assets.sources.requests import each_list_once
from sediment_assets.sources.vocabulary import is_misfit, result_of
from sediment_assets.sources.wire import blocks_of, text_of

NAME = "atif"
SYNTHETIC = "<synthetic>"
"""The model of Claude Code's own messages, such as an error of the API."""
TICK = timedelta(microseconds=1)
_HARNESSES = {"copilot-cli": "copilot", "cursor-cli": "cursor"}
_SESSION = re.compile(r"(?=.*\d).{8,}")
"""Some agents write a word, such as `unknown`, for every run."""
Content = str | Objects | None


class _Agent(Struct):
    name: Annotated[str, Meta(pattern=r"\S")]
    version: str | None = None
    model_name: str | None = None
    tool_definitions: Objects | None = None
    extra: Json | None = None


class _Result(Struct):
    source_call_id: str | None = None
    content: Content = None
    extra: Json | None = None


class _Observation(Struct):
    results: list[_Result]


class _Metrics(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: Content
    timestamp: str | None = None
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: Objects | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: Json | None = None

    @property
    def time(self) -> datetime | None:
        return datetime.fromisoformat(self.timestamp) if self.timestamp else None

    @property
    def results(self) -> list[_Result]:
        return [each for each in self.observation.results if each.content is not None] if self.observation else []


class _Trajectory(Struct):
    schema_version: Annotated[str, Meta(pattern=r"^ATIF-v1\.")]
    agent: _Agent
    steps: list[_Step]
    session_id: str | None = None
    extra: Json | None = None
    subagent_trajectories: list["_Trajectory"] | None = None


def _answer(use: Use, result: _Result) -> None:
    """Harbor adds to Claude Code's results, and keeps what the model was told beside them."""
    extra = result.extra or {}
    match extra:
        case {"tool_result_metadata": {"raw_tool_result": {"content": told}}}:
            use.result = blocks_of(told)
        case _:
            use.result = blocks_of(use.result) + blocks_of(result.content)
    status, flagged = result_of(text := text_of(use.result)).status, any(extra[key] for key in extra if "error" in key)
    failed = flagged or extra.get("status") in ("error", "failed") or is_misfit(text)
    use.verdict = "refused" if status == "refused" else "applied" if status == "ok" and not failed else None


@dataclass
class _Thread:
    """One conversation. Harbor interleaves those of Claude Code's subagents with their parent's."""

    heard: list[Turn] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)
    name: str = ""
    """A hash of its steps so far."""


class _Run:
    def __init__(self, trajectory: _Trajectory, source: Source, line: Line, parent: str | None) -> None:
        self.trajectory, self.line, agent = trajectory, line, trajectory.agent
        self.agent = _HARNESSES.get(name := re.sub(r"[\s:]+", "-", agent.name.strip().lower()), name)
        first = next((step.time for step in trajectory.steps if step.time), None)
        self.flags = ({"subagent"} if parent else set()) | (set() if first else {"time_assumed"})
        if not (start := first or source.about().written_at):
            raise ValueError("none of its steps has a timestamp")
        self.time = start.replace(tzinfo=start.tzinfo or UTC) - TICK
        self.is_ours = OURS in (trajectory.extra or {})
        given = trajectory.session_id or ""
        named = given if (self.is_ours and given) or _SESSION.fullmatch(given) else None
        opening = [self._said(step) for step in trajectory.steps[: self._first_answer + 1]]
        self.session = parent or named or f"{NAME}:{fingerprint(given, opening)}"
        self.threads: defaultdict[str, _Thread] = defaultdict(lambda: _Thread(name=self.session))
        self.responses: list[Response] = []
        self.ids: dict[str, Json] = {}

    @property
    def _first_answer(self) -> int:
        return next((place for place, step in enumerate(self.trajectory.steps) if step.source == "agent"), 0)

    @staticmethod
    def _said(step: _Step) -> list[Any]:
        return [step.source, step.timestamp, step.message, step.tool_calls]

    def _response(self, step: _Step, thread: _Thread) -> Response:
        """Calls are put in order by their times, so each comes after the last."""
        time, metrics, agent = step.time or self.time, step.metrics or _Metrics(), self.trajectory.agent
        flags = self.flags | thread.flags | (set() if time.tzinfo else {"utc_assumed"})
        time = time.replace(tzinfo=time.tzinfo or UTC)
        time = time if self.is_ours else max(time, self.time + TICK)
        response = Response(thread.name, time, self.line, thread.heard.copy(), step.model_name or agent.model_name)
        response.usage = Usage(metrics.prompt_tokens, metrics.completion_tokens, metrics.cached_tokens)
        response.tools, response.prompt_flags = agent.tool_definitions, flags
        response.say(step.reasoning_content, "reasoning")
        response.say(text_of(step.message))
        for call in step.tool_calls or ():
            response.call(call["tool_call_id"], call["function_name"], call.get("arguments"))
        return response

    def take(self, step: _Step) -> Iterator[Ignored]:
        extra = step.extra or {}
        thread = self.threads[str(extra.get("agent_id")) if extra.get("is_sidechain") else ""]
        thread.flags |= {"subagent"} if extra.get("is_sidechain") else set()
        thread.name, uses, ours = fingerprint(thread.name, self._said(step)), list[Use](), extra.get(OURS, {})
        match step.source, extra:
            case "system", {"context_management": {"boundary": "replace"}}:  # its message is a note for readers
                thread.heard = [turn for turn in thread.heard[:1] if isinstance(turn, Said) and turn.role == "system"]
                thread.flags.add("compacted")
            case "agent", _ if step.model_name == SYNTHETIC:
                yield Ignored(f"{NAME} step that no model wrote")
            case "agent", _:
                thread.heard.append(response := self._response(step, thread))
                uses = response.uses
                if step.is_copied_context or step.llm_call_count not in (None, 1) or not response.parts:
                    yield Ignored(f"{NAME} step that is copied, empty, or not one call")
                else:
                    self.responses.append(response)
                    self.time = response.time
                    self.ids[f"{NAME}:{self.agent}:{response.id}"] = {key: ours[key] for key in IDS if key in ours}
            case role, _:
                stated = "developer" if ours.get("role") == "developer" else role
                thread.heard.append(Said(stated, blocks_of(step.message), by_person=role == "user"))
        for result in step.results:
            named = [use for use in uses if result.source_call_id in (use.id, use.id.rpartition("#")[0])]
            if waiting := [use for use in named if use.result is None] or named or uses[:1] * (len(uses) == 1):
                _answer(waiting[0], result)
                uses.append(uses.pop(uses.index(waiting[0])))  # results are heard in the order of this list
            else:
                thread.heard.append(Said("user", blocks_of(result.content)))

    def facts(self) -> Iterator[Reading]:
        """A call that we exported is that call again, so it doubles none. Its decisions did not come with it."""
        extra = self.trajectory.agent.extra or {}
        folder = next((each for each in (extra.get("cwd"), *blocks_of(extra.get("cwds"))) if isinstance(each, str)), "")
        place = Workplace(self.session, folder)
        for record in call_facts(f"{NAME}:{self.agent}", self.trajectory.agent.version, place, self.responses):
            ids = self.ids.get(record.fields.get("inference_call_id", ""))
            yield Record(record.table, record.fields | ids, record.line) if ids else record
        if self.agent in get_args(AgentHarness) and not self.is_ours:
            yield from edit_facts(self.agent, place, self.responses)


def _facts(trajectory: _Trajectory, source: Source, line: Line, parent: str | None = None) -> Iterator[Reading]:
    run = _Run(trajectory, source, line, parent)
    for step in trajectory.steps:
        yield from run.take(step)
    yield from run.facts()
    for subagent in trajectory.subagent_trajectories or ():
        yield from _facts(subagent, source, line, run.session)


def _has_original(trajectory: _Trajectory, source: Source) -> bool:
    """Harbor keeps an agent's own transcript beside the trajectory that it made of it, and that one says more."""
    name, session = trajectory.agent.name, trajectory.session_id or ""
    if source.named or OURS in (trajectory.extra or {}) or _HARNESSES.get(name, name) not in get_args(AgentHarness):
        return False
    folder = source.name.rpartition("/")[0] + "/"
    beside = (other.name.removeprefix(folder) for other in source.neighbours() if other.name.startswith(folder))
    return any((_SESSION.fullmatch(session) and session in key) or key == f"{name}.trajectory.jsonl" for key in beside)


def _take(source: Source, document: Json, line: Line) -> list[Reading]:
    """All of it or nothing, since every prompt holds the steps before it."""
    if _has_original(trajectory := convert(document, _Trajectory), source):
        return [Ignored(f"{NAME} copy of a transcript that lies beside it")]
    return list(_facts(trajectory, source, line))


def recognises(source: Source) -> bool:
    return any(str(record.get("schema_version")).startswith("ATIF-") for record in source.head)


READER = Reader(NAME, recognises, lambda source: each_list_once(read_objects(source, NAME, partial(_take, source))))
