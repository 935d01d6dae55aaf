"""Rows on their way out, without the secrets and home names in their text."""

import json
import re
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.homes import HOME_NAME, home_names
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import MARKER, Change, find, replace
from sediment_assets.shapes.text import content_hash

REMEMBERED = 2**17
KEPT_BYTES = 2**25
_IDS = ("_id", "_ids", "_sha", "_digest", "split_by")  # rows are joined by them
_PART_ID = re.compile(r'"type": "tool_call(?:_response)?", "id": "([^"]+)"')  # and results find their calls by these
MARKED_BATCH = 5000
# Ours, Entire's for personal data, and Entire's for a secret: the bare word. A backslash starts an escape of JSON.
MARK = re.compile(r"\[REDACTED_(?:CREDENTIAL|EMAIL|PHONE|ADDRESS)\]|(?:\b|\\[nrt]|\\u[0-9a-f]{4})REDACTED\b")


class Redactor:
    """Stands in for the message store. A text recurs in many rows and tables, and is searched once."""

    def __init__(self, messages: Messages, policy: RedactionPolicy) -> None:
        self._messages, self._policy = messages, policy
        self._changes: dict[bytes, tuple[Change, ...]] = {}
        self._kept: dict[bytes, str] = {}
        self._room = KEPT_BYTES

    def __call__(self, text: str) -> str:
        return replace(text, self.changes(text))

    def changes(self, text: str) -> tuple[Change, ...]:
        if (changes := self._changes.get(key := content_hash(text.encode(errors="surrogatepass")))) is None:
            if len(self._changes) >= REMEMBERED:
                self._changes.clear()
            found = self._found(text)
            ids = {place for part in _PART_ID.finditer(text) for place in range(*part.span(1))} if found else set()
            changes = self._changes[key] = tuple(change for change in found if change[0][0] not in ids)
        return changes

    def _found(self, text: str) -> list[Change]:
        changes = [(span, MARKER) for span in find(text, secrets)]
        return changes + [(span, HOME_NAME) for span in (home_names(text) if self._policy.home_names else ())]

    def _of_column(self, name: str) -> Callable[[str], str]:
        return self

    def message(self, text: str) -> str:
        return self(text)

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        """The latest are kept, since the next table or batch mostly asks for the same."""
        if self._room < 0:
            self._kept, self._room = {}, KEPT_BYTES
        kept, wanted = self._kept, hashes.drop_nulls().unique().sort().to_list()
        new = self._messages.texts(pl.Series([digest for digest in wanted if digest not in kept], dtype=pl.Binary))
        kept.update({digest: self.message(text) for digest, text in new.items()})
        self._room -= sum(map(len, new.values()))
        return {digest: kept[digest] for digest in wanted if digest in kept}

    def payloads(self, raws: pl.Series) -> list[str]:
        return list(map(self, self._messages.payloads(raws)))

    def likeness(self, hashes: pl.Series) -> pl.DataFrame:
        return self._messages.likeness(hashes)

    def _column(self, column: pl.Expr, values: pl.Series) -> pl.Expr | None:
        """The column with each string redacted, however deep it lies. None if none changes."""
        if values.dtype == pl.String and not values.name.endswith(_IDS):
            change = self._of_column(values.name)
            changes = {old: new for old in values.drop_nulls().unique() if (new := change(old)) != old}
            return column.replace(changes) if changes else None
        if values.dtype == pl.List:
            item = self._column(pl.element(), values.explode())
            return None if item is None else column.list.eval(item)
        fields = values.struct.unnest().get_columns() if values.dtype == pl.Struct else []
        changed = {field.name: self._column(column.struct[field.name], field) for field in fields}
        named = [new.alias(name) for name, new in changed.items() if new is not None]
        return column.struct.with_fields(named) if named else None

    def rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        changed = (self._column(pl.col(column.name), column) for column in rows)
        return rows.with_columns(column for column in changed if column is not None)


redactor_of = lru_cache(1)(Redactor)  # shared by the tables of a build


def _holds_mark(message: str) -> bool:
    """In what the model wrote, that is. Entire also takes some ids of tool calls for secrets."""
    parts = json.loads(message)["parts"] if "REDACTED" in message else []
    return any(MARK.search(json.dumps(part | {"id": None})) for part in parts)


def marked(messages: Messages, hashes: pl.Series, policy: RedactionPolicy | None) -> pl.Series:
    """The distinct ones of these messages that, as exported, hold a mark in the place of a secret."""
    shown, found = redactor_of(messages, policy) if policy else messages, []
    for batch in hashes.drop_nulls().unique().sort().to_frame().iter_slices(MARKED_BATCH):
        found += [digest for digest, text in shown.texts(batch.to_series()).items() if _holds_mark(text)]
    return pl.Series(hashes.name, found, pl.Binary)
