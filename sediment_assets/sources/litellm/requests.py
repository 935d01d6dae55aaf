"""The request in a LiteLLM payload, and what the gateway left out of it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sediment_assets.shapes.json_text import parse
from sediment_assets.sources.requests import Tools
from sediment_assets.sources.wire import UNKNOWN, Piece, pieces_of, tools_in

CUT = "request_cut"
_CUT_MARK = re.compile(
    rb"\(litellm_truncated skipped \d|\[base64_data truncated: |\[BASE64_REDACTED]|\[MAX_DEPTH_REACHED]"
)
_ELSEWHERE = ("previous_response_id", "conversation", "prompt")


class Request(NamedTuple):
    pieces: list[Piece]
    tools: Tools | None
    flags: set[str]


def item_pieces(item: Any) -> list[Piece]:
    pieces = pieces_of({"role": "user", "content": item} if isinstance(item, str) else item)
    return [Piece("assistant", [], frozenset({UNKNOWN}))] if pieces is None else pieces


def _read(item: Any) -> tuple[list[Piece], list[Any]]:
    """No provider takes a message without blocks: a logger that strips files has dropped them, tool results too."""
    pieces = item_pieces(item)
    emptied = isinstance(item, dict) and item.get("content") == [] and "role" in item and not pieces
    if emptied or any(_CUT_MARK.search(part) for piece in pieces for part in piece.parts):
        pieces = [*pieces, Piece("assistant", [], frozenset({CUT}))]
    return pieces, tools_in(item)


@lru_cache(4096)
def _resent(text: bytes) -> tuple[list[Piece], list[Any]]:
    return _read(parse(text))


def _gaps(pieces: list[Piece], parameters: dict[str, Any], may_lack_system: bool) -> Iterator[str]:
    yield from (flag for piece in pieces for flag in piece.flags)
    roles = [piece.role for piece in pieces if piece.parts]
    if may_lack_system and roles[:1] != ["system"]:
        yield "system_missing"
    if (
        any(map(parameters.get, _ELSEWHERE))
        or "tool" in roles[: roles.index("assistant") if "assistant" in roles else None]
    ):
        yield "history_missing"


def request_of(messages: Any, parameters: dict[str, Any], may_lack_system: bool) -> Request:
    """Messages may still be JSON text: an agent resends them on every call, and each is then converted once."""
    if not messages:
        raise ValueError("it has no `messages`")
    items = messages if isinstance(messages, list) else [messages]
    read = [_resent(item) if type(item) is bytes else _read(item) for item in items]
    pieces = [piece for each, _ in read for piece in each]
    system, _ = _read({"role": "system", "content": parameters.get("instructions") or parameters.get("system") or None})
    pieces = pieces if pieces[:1] == system[:1] else system + pieces
    tools, functions = (each if isinstance(each, list) else [] for each in map(parameters.get, ("tools", "functions")))
    legacy = [{"type": "function", "function": each} for each in functions]
    offers = [listed for listed in (tools or legacy, *(added for _, added in read)) if listed]
    flags = {*_gaps(pieces, parameters, may_lack_system), *(["tools_updated"] if offers[1:] else [])}
    return Request(pieces, Tools.of([tool for listed in offers for tool in listed]) if offers else None, flags)
