"""Damage to Delta tables: built ones are filled again, and of the others the user is told. A file is read only once."""

import logging
from contextlib import suppress

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.catalog import STORED
from sediment_assets.shapes.text import fingerprint
from sediment_resources.damage import damaged_files, drop_damaged
from sediment_resources.delta import Table
from sediment_resources.errors import DamageError
from sediment_resources.objects import Entry

SOUND = "staging/sound"
"""For each table, the size and time that its files had when they were last found sound."""
log = logging.getLogger("sediment")


def _key(table: Table) -> str:
    return f"{SOUND}/{fingerprint(table.path)}.json"


def _listing(table: Table) -> list[Entry]:
    return table.objects.entries(table.path)


def _note(table: Table, listing: list[Entry]) -> None:
    table.objects.put_json(_key(table), list(map(repr, listing)))


def note_sound(table: Table) -> None:
    """For a table that has just been given sound files."""
    _note(table, _listing(table))


def _damage(table: Table) -> list[str]:
    listing, noted = _listing(table), table.objects.cached_json(_key(table)) or []
    if not listing or list(map(repr, listing)) == noted:
        return []
    known = set(noted)
    if not (damaged := damaged_files(table, {entry.key for entry in listing if repr(entry) in known})):
        with suppress(OSError):  # a lakehouse that may only be read
            _note(table, listing)
    return damaged


def mend(table: Table) -> None:
    """Take the damaged files out of a built table, which then counts as out of date."""
    if damaged := _damage(table):
        log.warning("%s is damaged, so its table is written again", table.objects.uri(damaged[0]))
        drop_damaged(table, damaged)


def refuse_damage(store: Store, *, read_all: bool = False) -> None:
    """Name a damaged file among those that cannot be made again."""
    remedies = [(store.table(name), "restore it from a backup") for name in STORED]
    for name, cost in (("builds", "give up the earlier builds"), ("changes", "have its readers start anew")):
        remedies.append((Table(store.objects, name, pl.Schema()), f"restore it, or delete {name}/ and {cost}"))
    for table, remedy in remedies:
        if damaged := damaged_files(table) if read_all else _damage(table):
            raise DamageError(f"{store.objects.uri(damaged[0])} is damaged or missing; {remedy}")
