"""A call for each response. None of these clients records its requests, so every prompt is rebuilt from the turns."""

import re
from collections.abc import Iterable, Iterator

from sediment_assets.facts.records import EXIT_CODES, Record
from sediment_assets.sources.dialogue.turns import Response, Said
from sediment_assets.sources.reader import Workplace
from sediment_assets.sources.requests import Tools, call_raw
from sediment_assets.sources.wire import UNKNOWN

_UNIQUE_ID = re.compile(r"(?!.*REDACTED)[\w-]{20,200}")
"""Local servers give many responses one short id, and a second call with an id would be taken for the first."""


def _flags(response: Response) -> set[str]:
    flags = response.prompt_flags.union(
        {"reconstructed"}, response.flags & {UNKNOWN}, *(turn.gaps for turn in response.heard)
    )
    asked = any(isinstance(turn, Said) and turn.role == "user" for turn in response.heard)
    return flags if asked else flags | {"history_missing"}


def call_facts(agent: str, version: str | None, place: Workplace, responses: Iterable[Response]) -> Iterator[Record]:
    tools = None
    for response in responses:
        if not (tools and tools.listed is response.tools):
            tools = Tools.of(response.tools) if response.tools else None
        if tools:
            yield tools.record(response.time, response.line)
        usage = response.usage
        known = {
            "cwd": response.folder or place.folder,
            "git_branch": place.branch,
            "version": version,
            "cache_read_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
            EXIT_CODES: {use.id: use.exit_code for use in response.uses if use.exit_code is not None},
        }
        fields = {
            "inference_call_id": f"{agent}:{response.id}",
            "session_id": place.session_id,
            "gateway_provider": "unknown",
            "model_provider": response.provider,
            "model": response.model or None,
            "input_messages": [message for turn in response.heard for message in turn.messages],
            "output_messages": response.messages[:1],
            "input_tokens": usage.sent or None,
            "output_tokens": usage.written or None,
            "model_call_id": response.provider_id if _UNIQUE_ID.fullmatch(str(response.provider_id)) else None,
            "observed_at": response.time,
            "raw": call_raw(agent, _flags(response), tools, **{key: value for key, value in known.items() if value}),
        }
        # Its results count towards its length, so that a later reading brings their exit codes.
        length = len(response.parts) + len(response.messages)
        yield Record("inference_calls", fields, response.line, length, (response.id,))
