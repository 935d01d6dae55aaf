"""What readers give of one event, time after time; and two events to which a client or a provider gave one id.

A transcript grows, is copied and is forked, and readers improve. Each better reading is stored, and stands in for the
fact under the fact's own id, so that a quarantine holds.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from sediment_assets.facts.catalog import LATER_READINGS, LOGGED
from sediment_assets.facts.dedup import Finder
from sediment_assets.facts.records import NOTES, Record
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import content_hash

EDITION = 2
"""Raise it in a release whose readers or redaction make better facts of the same files."""
GAPS = -pl.col("rank") % (1 << 8)
"""In how many ways a call's prompt is not exact; null if its reader did not say."""
_NO_KEYS = {"natural_key": None, "agreement": None}


def rank_of(record: Record) -> int | None:
    """Greater for a later edition, then for a longer response, then for fewer gaps. None for a canonical fact."""
    if record.table not in LATER_READINGS or not (record.marks or record.source_lines):
        return None
    raw = json.loads(record.fields["raw"]) if record.table == "inference_calls" else record.fields.get("raw")
    flags = raw.get("flags", ()) if isinstance(raw, dict) else ()
    return ((record.edition or EDITION) << 48) + ((record.source_lines or 0) << 8) - len(set(flags) - NOTES)


def reading_columns(record: Record) -> Row:
    if (rank := rank_of(record)) is None:
        return {}
    fact_id = record.fields[LOGGED[record.table].id_field]
    return {"rank": rank, "marks": [content_hash(json.dumps([fact_id, mark])) for mark in record.marks]}


@dataclass
class _Fact:
    id: str
    session_id: str
    occasion: tuple[datetime, str | None]
    rank: int
    marks: list[bytes]


def _fact(row: Row, id_field: str) -> _Fact:
    occasion = (row.get("observed_at") or row["occurred_at"], row.get("file_path"))
    return _Fact(row[id_field], row["session_id"], occasion, row["rank"] or 0, row["marks"] or [])


def _stored(table: str, rows: list[Row], stored: Finder, later: Finder) -> Iterator[_Fact]:
    """The stored facts that have the id or a mark of one of these rows, each with its best rank and all its marks."""
    key = LOGGED[table].id_field
    of = key if (is_call := table == "inference_calls") else "fact_id"

    def again(column: str, wanted: pl.Series) -> pl.LazyFrame:
        found = later(column, wanted)
        return (found if is_call else found.filter(fact_table=table)).select(pl.col(of).alias(key), "rank", "marks")

    marks = pl.Series([mark for row in rows for mark in row["marks"]], dtype=pl.Binary)
    marked = pl.concat(find("marks", marks).select(key) for find in (stored, again)).collect()[key]
    ids = pl.concat([pl.Series([row[key] for row in rows]), marked])
    columns = key, "rank", "marks", "session_id", "observed_at", "occurred_at", "file_path"
    facts = stored(key, ids).select(pl.selectors.by_name(*columns, require_all=False)).collect()
    readings = pl.concat([facts.select(key, "rank", "marks"), again(of, ids).collect()])
    best = readings.group_by(key).agg(pl.max("rank"), pl.col("marks").explode().drop_nulls())
    return (_fact(row, key) for row in facts.drop("rank", "marks").join(best, on=key).to_dicts())


def _as_later(table: str, row: Row, fact: _Fact) -> Row:
    name = f"{fact.id}+{row['rank']:x}"
    if table == "inference_calls":
        return row | _NO_KEYS | {"continuation_id": name, "session_id": fact.session_id}
    return row | _NO_KEYS | {"rereading_id": name, "fact_table": table, "fact_id": fact.id}


def identify(table: str, rows: list[Row], stored: Finder, later: Finder) -> tuple[list[Row], list[Row | None]]:
    """Each row under the id of its event; and, if it betters a known reading, as a row of the later readings too."""
    key, read = LOGGED[table].id_field, [row for row in rows if "rank" in row]
    facts = {fact.id: fact for fact in _stored(table, read, stored, later)}
    by_mark = {mark: fact for fact in facts.values() for mark in fact.marks}

    def identified(row: Row) -> tuple[Row, Row | None]:
        new, namesake = _fact(row, key), facts.get(row[key])
        fact = next(filter(None, map(by_mark.get, new.marks)), None)
        if namesake and not fact:
            if not new.marks or (not namesake.marks and namesake.occasion == new.occasion):
                fact, namesake.marks = namesake, namesake.marks or new.marks
            else:
                new.id += f"~{new.marks[0].hex()[:16]}"
        fact = fact or facts.setdefault(new.id, new)
        by_mark.update(dict.fromkeys(new.marks, fact))
        row = row if fact.id == row[key] else row | _NO_KEYS | {key: fact.id}
        is_better, fact.rank = new.rank > fact.rank, max(new.rank, fact.rank)
        return row, _as_later(table, row, fact) if is_better else None

    pairs = [identified(row) if "rank" in row else (row, None) for row in rows]
    return [row for row, _ in pairs], [later for _, later in pairs]


def best_calls(calls: pl.LazyFrame, continuations: pl.LazyFrame) -> pl.LazyFrame:
    later = continuations.drop("continuation_id").join(calls, on="inference_call_id", how="semi")
    return (
        pl.concat([calls, later], how="diagonal").sort("rank", "source_lines").unique("inference_call_id", keep="last")
    )


def best_edits(table: str, facts: pl.LazyFrame, rereadings: pl.LazyFrame) -> pl.LazyFrame:
    read_again = [name for name in ("explicit", "proposed", "raw") if name in LOGGED[table].model_fields]
    best = rereadings.filter(fact_table=table).sort("rank").unique("fact_id", keep="last")
    return facts.update(best.select("fact_id", *read_again), left_on=LOGGED[table].id_field, right_on="fact_id")
