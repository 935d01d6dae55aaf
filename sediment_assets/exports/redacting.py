"""Rows on their way out, without the secrets and names in their text."""

from dataclasses import dataclass

import polars as pl

from sediment_assets.contracts.conform import Origin
from sediment_assets.contracts.policy import RedactionPolicy
from sediment_assets.contracts.services import Messages
from sediment_assets.contracts.shape import Shape
from sediment_assets.contracts.text import content_hash
from sediment_assets.exports.chat import Mapper
from sediment_assets.exports.render import Renderer
from sediment_assets.exports.secrets import home_names_in, secrets_in
from sediment_assets.ingest.redaction import MARKER

HOME_NAME = "user"
REMEMBERED = 2**19
_IDS = ("_id", "_ids", "_sha", "_digest")  # rows are joined by them
_found: dict[tuple[bytes, bool, bool], tuple[tuple[int, int, str], ...]] = {}


def _changes(text: str, policy: RedactionPolicy) -> tuple[tuple[int, int, str], ...]:
    """A message recurs in many rows and tables, and is searched once."""
    key = (content_hash(text.encode(errors="surrogatepass")), policy.secrets, policy.home_names)
    if (changes := _found.get(key)) is None:
        spans = [(*span, MARKER) for span in secrets_in(text)] if policy.secrets else []
        spans += [(*span, HOME_NAME) for span in home_names_in(text)] if policy.home_names else []
        if len(_found) >= REMEMBERED:
            _found.clear()
        changes = _found[key] = tuple(sorted(spans))
    return changes


def redacted(text: str, policy: RedactionPolicy) -> str:
    pieces, done = [], 0
    for start, end, replacement in _changes(text, policy):
        pieces += [text[done:start], replacement] if start >= done else []
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _rewritten(column: pl.Expr, values: pl.Series, policy: RedactionPolicy) -> pl.Expr | None:
    """The column with each distinct string redacted, however deep it lies. None if none changes."""
    if values.dtype == pl.String and not values.name.endswith(_IDS):
        changes = {old: new for old in values.drop_nulls().unique() if (new := redacted(old, policy)) != old}
        return column.replace(changes) if changes else None
    if values.dtype == pl.List:
        item = _rewritten(pl.element(), values.explode(), policy)
        return None if item is None else column.list.eval(item)
    fields = values.struct.unnest().get_columns() if values.dtype == pl.Struct else []
    changed = {field.name: _rewritten(column.struct[field.name], field, policy) for field in fields}
    named = [new.alias(name) for name, new in changed.items() if new is not None]
    return column.struct.with_fields(named) if named else None


@dataclass(frozen=True)
class RedactedMessages:
    stored: Messages
    policy: RedactionPolicy

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        return {digest: redacted(text, self.policy) for digest, text in self.stored.texts(hashes).items()}

    def payloads(self, raws: pl.Series) -> list[str]:
        return [redacted(text, self.policy) for text in self.stored.payloads(raws)]

    def likeness(self) -> pl.DataFrame:
        return self.stored.likeness()


@dataclass(frozen=True)
class RedactingRenderer(Renderer):
    messages: RedactedMessages

    def _conformed(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = super()._conformed(rows)
        changed = (_rewritten(pl.col(column.name), column, self.messages.policy) for column in rows)
        return rows.with_columns(column for column in changed if column is not None)


def export_renderer(
    shape: type[Shape], origin: Origin, messages: Messages, mapper: type[Mapper] | None, policy: RedactionPolicy | None
) -> Renderer:
    """What writes the rows of a training table, an exported file or a bundle."""
    if policy is None:
        return Renderer(shape, origin, messages, mapper)
    return RedactingRenderer(shape, origin, RedactedMessages(messages, policy), mapper)
