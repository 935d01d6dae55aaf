"""Run today's rules for secrets over the stored facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.lakehouse.store import Facts
from sediment_assets.erase.reach import ID_FIELDS, readings
from sediment_assets.facts.catalog import STORED
from sediment_assets.facts.masking import REFERENCES, is_free, strings_in
from sediment_assets.redaction.secrets import RULES
from sediment_assets.redaction.spans import find
from sediment_assets.redaction.spelling import folded
from sediment_assets.shapes.kinds import kind_of
from sediment_assets.shapes.text import fingerprint

SHOWN_CHARACTERS, SHOWN_FROM = 4, 20
"""The start of a long token says whose it is. Of a shorter secret nothing is shown."""
ROWS_AT_ONCE = 2048


class Find(NamedTuple):
    text: bytes
    """Folded."""
    find_id: str
    """Made from its first place, so that it says nothing of the text."""
    rule: str
    tables: dict[str, int]
    """How many rows of each hold it."""
    sessions: list[str]

    @property
    def masked(self) -> str:
        characters = self.text.decode(errors="replace")
        return f"{characters[: SHOWN_CHARACTERS * (len(characters) >= SHOWN_FROM)]}**** ({len(characters)} characters)"


class _Place(NamedTuple):
    table: str
    key: str | bytes
    offset: int
    rule: str
    session_id: str | None


def _secrets(text: str) -> Iterator[tuple[bytes, int, str]]:
    for rule in RULES:
        for start, end in find(text, rule):
            if "REDACTED" not in (secret := text[start:end]):
                yield folded(secret), start, rule.__name__


def _places(facts: Facts, table: str) -> Iterator[tuple[bytes, _Place]]:
    stored, key = facts.stored(table), ID_FIELDS.get(table, "hash")
    free = ["text"] if table in REFERENCES else [n for n, k in kind_of(STORED[table]).fields.items() if is_free(n, k)]
    columns = pl.selectors.by_name(key, "session_id", *free, require_all=False)
    for batch in stored.select(columns).collect_batches(chunk_size=ROWS_AT_ONCE) if free else ():
        for row in batch.iter_rows(named=True):
            for secret, offset, rule in (
                each for text in strings_in([row[n] for n in free]) for each in _secrets(text)
            ):
                yield secret, _Place(table, row[key], offset, rule, row.get("session_id"))


def _senders(facts: Facts, hashes: set[bytes]) -> dict[str | bytes, list[str]]:
    """The sessions that have each of these messages and fragments."""
    sent = pl.concat_list(column for columns in REFERENCES.values() for column in columns)
    held = readings(facts.stored).select("session_id", hash=sent.list.filter(pl.element().is_in(list(hashes))))
    return dict(held.explode("hash").drop_nulls().unique().group_by("hash").agg("session_id").collect().iter_rows())


def scan(facts: Facts) -> list[Find]:
    """Each distinct secret, also in quarantined facts and in rejects."""
    found = defaultdict(list)
    for secret, place in (each for table in STORED for each in _places(facts, table)):
        found[secret].append(place)
    hashes = {place.key for places in found.values() for place in places if isinstance(place.key, bytes)}
    senders = _senders(facts, hashes) if hashes else {}

    def described(secret: bytes, places: list[_Place]) -> Find:
        first = min(places, key=lambda place: (place.table, place.key, place.offset))
        sessions = {key for place in places for key in senders.get(place.key, [place.session_id or ""]) if key}
        tables = Counter(table for table, _ in sorted({place[:2] for place in places}))
        name = fingerprint(first.table, repr(first.key), first.offset, len(secret))[:8]
        return Find(secret, name, first.rule, dict(tables), sorted(sessions))

    return sorted((described(*each) for each in found.items()), key=lambda each: (each.rule, each.find_id))
