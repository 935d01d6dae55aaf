"""Dagster's logs and metadata. The product's steps write no rows there, but a warning or a user's asset may."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.redaction.spans import MARKER
from sediment_assets.redaction.spelling import LITERAL
from sediment_resources.run_history import scrub_home, scrub_postgres

SHORTEST_NAME = 8
"""A shorter id may be one of Dagster's own words."""


def _is_json(value: str) -> bool:
    return value.startswith('{"')


def _without_names(names: Iterable[str]) -> Callable[[str], str]:
    """What names an erased session may quote it, so the whole line or string goes."""
    telling = "|".join(re.escape(name) for name in names if len(name) >= SHORTEST_NAME) or "(?!)"
    named = re.compile(rf"(?:{telling})(?![A-Za-z0-9])").search

    def change(value: str) -> str:
        if not named(value):
            return value
        if _is_json(value):
            return LITERAL.sub(lambda found: f'"{MARKER}"' if named(found[0]) else found[0], value)
        return "\n".join(MARKER if named(line) else line for line in value.split("\n"))

    return change


def scrub_logs(store: Store, names: Iterable[str], texts: Texts) -> None:
    def without_texts(value: str) -> str:
        return texts.masked_json(value) if _is_json(value) else texts.masked(value)

    change = without_texts if texts else _without_names(names)
    for home in {store.local_folder / "state" / "dagster", *map(Path, filter(None, [os.environ.get("DAGSTER_HOME")]))}:
        scrub_home(home, change)
    if store.settings.postgres_url:
        scrub_postgres(store.settings.postgres_url.get_secret_value(), change)
