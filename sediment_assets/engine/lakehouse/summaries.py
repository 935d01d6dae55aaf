"""Sum up the visible rows of each session. The last summary is kept, so only the sessions touched since are read."""

import io
import json
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from sediment_assets.engine.code import code_of
from sediment_assets.facts.catalog import FACTS, LATER_READINGS, STORED
from sediment_assets.facts.ties import CALLS, LATER, REREADINGS, values
from sediment_assets.shapes.text import HASH_BYTES, content_hash
from sediment_resources.delta import ADDED_IN
from sediment_resources.index import INDEXES

if TYPE_CHECKING:
    from sediment_assets.engine.lakehouse.store import Facts

ROWS_AT_ONCE, KEPT_FROM_ROWS = 2**14, 2**11


class _Kept(NamedTuple):
    then: "Facts"
    summary: pl.DataFrame


def _sources(table: str) -> list[str]:
    """The tables of its rows: the facts, and their later readings."""
    first = CALLS if table == LATER else table
    return [first, LATER_READINGS[first]] if first in LATER_READINGS else [first]


def _key(table: str) -> str:
    return f"{INDEXES}/{table}/sessions.summary"


def _keep(facts: "Facts", table: str, summary: pl.DataFrame) -> None:
    seen = {name: facts.lookup(name).version for name in _sources(table)}
    header = json.dumps([code_of(type(facts).__module__), facts.versions, facts.digests, seen])
    summary.write_parquet(rows := io.BytesIO())
    content = f"{header}\n".encode() + rows.getvalue()
    with facts.store.objects.at_best():
        facts.store.objects.put(_key(table), content_hash(content) + content)


def _kept(facts: "Facts", table: str) -> _Kept | None:
    """Nothing, if it is damaged or of other code, or the tables have since been restored or rewritten."""
    store = facts.store
    try:
        stored = store.objects.get(_key(table))
    except FileNotFoundError:
        return None
    if content_hash(content := stored[HASH_BYTES:]) != stored[:HASH_BYTES]:
        return None
    header, _, rows = content.partition(b"\n")
    code, versions, digests, seen = json.loads(header)
    if code != code_of(type(facts).__module__):
        return None
    for name, version in seen.items():
        if (latest := facts.lookup(name).version) < version or store.table(name).rewritten(version, latest):
            return None
    then = facts if versions == facts.versions else store.facts(versions)
    return _Kept(then, pl.read_parquet(rows)) if then.digests == digests else None


def _touched(facts: "Facts", then: "Facts", table: str) -> pl.Series:
    """The sessions whose visible rows may differ between two times, of which either may be the earlier."""
    toggled = pl.concat([facts.quarantined, then.quarantined]).unique(keep="none")["fact_id"]
    first, found = _sources(table)[0], []
    for name in _sources(table):
        earlier, later = sorted(each.versions.get(name, 0) for each in (facts, then))
        between, find = pl.int_range(earlier + 1, later + 1, eager=True), facts.lookup(name).find
        changed = [find(ADDED_IN, between), find(FACTS[name].id_field, toggled)]
        if name == REREADINGS:
            changed = [facts.lookup(first).find(FACTS[first].id_field, values("fact_id", *changed))]
        found += changed
    return facts.tied(table, pl.concat(rows.select("session_id") for rows in found).unique().collect().to_series())


def _summed(facts: "Facts", table: str, sessions: pl.Series) -> pl.DataFrame:
    rows = facts.visible(table, sessions).select(
        "session_id", digest=pl.struct(pl.all()).hash(), started_at=FACTS[table].clock_field
    )
    sums = pl.len().cast(pl.Int64).alias("rows"), pl.col("digest").bitwise_xor(), pl.min("started_at")
    return rows.group_by("session_id").agg(sums).collect()


def by_session(facts: "Facts", table: str) -> pl.DataFrame:
    names = [name for name in _sources(table) if "session_id" in STORED[name].model_fields]
    is_large = bool(facts.versions.get(table)) and facts.lookup(table).rows > KEPT_FROM_ROWS
    if kept := is_large and _kept(facts, table):
        touched = _touched(facts, kept.then, table)
        parts = [kept.summary.filter(~pl.col("session_id").is_in(touched.implode(), nulls_equal=True))]
        stored = [facts.find(name, "session_id", touched) for name in names]
    else:
        parts, stored = [], list(map(facts.stored, names))
    # In the order of the files, so that each batch reads few of them.
    sizes = pl.concat(rows.select("session_id") for rows in stored).group_by("session_id", maintain_order=True).len()
    batches = sizes.collect(engine="streaming").with_columns(pl.col("len").cast(pl.Int64).cum_sum() // ROWS_AT_ONCE)
    parts += [_summed(facts, table, batch["session_id"]) for batch in batches.partition_by("len") or [batches]]
    summary = pl.concat(parts).sort("session_id")
    is_newer = not kept or any(at > kept.then.versions.get(name, 0) for name, at in facts.versions.items())
    if is_large and is_newer and not facts.store.objects.read_only:
        _keep(facts, table, summary)
    return summary
