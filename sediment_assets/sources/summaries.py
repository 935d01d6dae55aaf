"""Session summaries, as a memory store holds them: a document, its id and its metadata."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from sediment_assets.facts.records import Line, Reading, Record, Source
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.json_objects import read_objects
from sediment_assets.sources.reader import Reader

REWARD_KEY, PULL_KEY = TAGS = ("outcomeReward", "prNumber")
ID_PREFIX = "summary_"
_TEXT_KEYS = ("summary", "document")
_SESSION_KEYS = ("sessionId", "session_id")
_TICKET_KEY = re.compile("(?:ticket|issue)_?(?:id|number)?s?", re.IGNORECASE)


def _metadata(item: Row) -> Row:
    """Chroma's form has it under a key; a flat record is its own metadata."""
    flat = {key: value for key, value in item.items() if key not in ("id", "metadata", "embedding", *_TEXT_KEYS)}
    return flat | msgspec.convert(item.get("metadata") or {}, dict)


def session_of(document_id: Any, metadata: Row) -> str | None:
    named = next(filter(None, map(metadata.get, _SESSION_KEYS)), None)
    if named is None and str(document_id).startswith(ID_PREFIX):
        return str(document_id).removeprefix(ID_PREFIX)
    return named and str(named)


def recognises(source: Source) -> bool:
    """Transcripts have `summary` lines too, but those point to other lines."""
    return any(
        item.keys() & _TEXT_KEYS
        and not item.keys() & {"leafUuid", "uuid"}
        and (item.keys() & {"metadata", *_SESSION_KEYS} or session_of(item.get("id"), {}))
        for item in source.head
    )


def summary_facts(item: Row, line: Line) -> list[Record]:
    # Without the tags that we write, a summary that was tagged is the fact that it was before.
    metadata = {key: value for key, value in sorted(_metadata(item).items()) if key not in TAGS}
    if not (session_id := session_of(item.get("id"), metadata)):
        raise ValueError(f"it names no session: it needs a sessionId, or an id of the form {ID_PREFIX}<session>")
    tickets = " ".join(str(value) for key, value in metadata.items() if _TICKET_KEY.fullmatch(key))
    repo = metadata.get("repo") or metadata.get("repository")
    fields = {
        "session_id": session_id,
        "document_id": str(item.get("id") or session_id),
        "summary": item.get("summary") or item.get("document") or "",
        "repo": repo if isinstance(repo, str) and re.fullmatch("[^/]+/[^/]+", repo) else None,
        "tickets": sorted({int(number) for number in re.findall(r"(?<![\w.-])[1-9]\d{0,9}\b", tickets)}),
        "metadata": metadata,
    }
    return [Record("session_summaries", fields, line)]


def read(source: Source) -> Iterator[Reading]:
    return read_objects(source, "session summary", summary_facts)


READER = Reader("summaries", recognises, read)
