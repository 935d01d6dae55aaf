"""Put the mark in the place of an erased text, in rows of the fact tables."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sediment_assets.facts.admission import MESSAGE_LISTS
from sediment_assets.facts.shared_text import likeness
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import Kind, kind_of
from sediment_assets.shapes.shape import Shape, Stored
from sediment_assets.shapes.text import content_hash

REFERENCES = {"messages": MESSAGE_LISTS, "raw_fragments": ("raw",)}
"""The columns of a call that list the hashes of each table of shared text."""
_FREE = {"file_path", "workflow_path", "model", "author", "reviewer", "branch", "default_branch", "ref"}
_FREE |= {"head_ref", "base_ref"}


def is_free(name: str, kind: Kind) -> bool:
    """Whether a field may hold any text. The others are ids and names, by which facts are joined."""
    if kind.item or kind.fields:
        return any(is_free(*inner) for inner in ([(name, kind.item)] if kind.item else kind.fields.items()))
    return name in _FREE or Stored.JSON in kind.marks or Stored.ESCAPED in kind.marks


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and not (isinstance(value, list) and value and type(value[0]) is bytes):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _masked(name: str, value: Any, kind: Kind, texts: Texts) -> Any:
    if isinstance(value, str) and is_free(name, kind):
        return texts.masked_json(value) if Stored.JSON in kind.marks else texts.masked(value)
    if value and kind.item and is_free(name, kind):
        return [_masked(name, item, kind.item, texts) for item in value]
    if value and kind.fields:
        return value | {key: _masked(key, value[key], each, texts) for key, each in kind.fields.items() if key in value}
    return value


def masked_row(shape: type[Shape], row: Row, texts: Texts) -> Row:
    """Its id and its keys stay, so that it is still known when it is delivered again."""
    return dict(_masked("", row, kind_of(shape), texts))


def masked_shared(table: str, row: Row, texts: Texts) -> Row:
    """A message or a fragment, under a new hash: the old one would confirm a guess."""
    if table == "raw_fragments":
        return {"hash": content_hash(text := texts.masked_json(row["text"])), "text": text}
    message = json.loads(row["text"])
    for part in message["parts"]:
        part |= {key: json.loads(texts.masked_json(json.dumps(part[key]))) for key in part.keys() - {"type"}}
    return {"hash": content_hash(text := json.dumps(message)), "text": text, "likeness": likeness(message)}


def referring_to(call: Row, renamed: Mapping[bytes, bytes]) -> Row:
    columns = (column for listed in REFERENCES.values() for column in listed)
    return call | {column: [renamed.get(digest, digest) for digest in call[column]] for column in columns}
