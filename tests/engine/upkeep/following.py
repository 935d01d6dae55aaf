"""A plain Delta client that follows `changes`, with the code of the guide."""

import re
from pathlib import Path
from types import SimpleNamespace

import polars as pl

from sediment_assets.engine.catalog import TRAINING

PAGE = Path(__file__).parents[3] / "docs/guides/weekly-job.md"
guide = SimpleNamespace()
for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE):
    exec(block, vars(guide))


def read(store, path):
    return pl.read_delta(store.objects.table_uri(path))


def assert_changes_give_current(store):
    """And that each change fits the one before it."""
    held, withdrawn_at_once = {}, set()
    for change in read(store, "changes").sort("sequence").iter_rows(named=True):
        key, now = (change["table"], change["row_id"]), change["content_hash"]
        was, held[key] = held.get(key), now
        assert change["change"] == ("withdrawn" if now is None else "changed" if was else "added")
        assert change["reason"] and (was != now or key in withdrawn_at_once)
        (withdrawn_at_once.discard if change["build_id"] else withdrawn_at_once.add)(key)
    rows = {name: read(store, f"current/{name}").select("row_id", "content_hash").rows() for name in TRAINING}
    assert {key: now for key, now in held.items() if now} == {
        (name, row_id): now for name, pairs in rows.items() for row_id, now in pairs
    }
