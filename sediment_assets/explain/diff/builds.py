"""How the published tables of two builds differ, and why."""

from typing import Any

import polars as pl

from sediment_assets.engine.catalog import SKIP_LOG, STEPS, ancestors, in_order
from sediment_assets.engine.generations import BuildRecord
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import Manifest, file_keys, scan_files, snapshot_of
from sediment_assets.explain.diff.rows import SUBJECTS, Changes, compare, explained, outlines, without
from sediment_assets.frames import Skip
from sediment_assets.shapes.kinds import schema_of

UNEXPLAINED = "no skip names it"
_CAUSES = pl.Schema(dict.fromkeys([*SUBJECTS, "stage", "cause"], pl.String()))


class _Side:
    """One of the two builds, and why it lacks rows that the other has."""

    def __init__(self, store: Store, record: BuildRecord, manifest: Manifest) -> None:
        self.store, self.keys = store, file_keys(record, manifest)
        self.skips = pl.concat([schema_of(Skip).to_frame(), self.rows(SKIP_LOG).collect()], how="diagonal").select(
            *Skip.model_fields
        )
        self.facts = store.facts_of(snapshot_of(store, record.build_id)) or store.facts()
        self.calls = self.facts.visible("inference_calls").select("session_id", "inference_call_id").collect()
        self.causes = _CAUSES.to_frame()

    def rows(self, table: str) -> pl.LazyFrame:
        return scan_files(self.store, self.keys.get(table, []))

    def blame(self, causes: pl.DataFrame) -> None:
        self.causes = pl.concat([self.causes, causes], how="diagonal").select(*_CAUSES)

    def set_against(self, other: "_Side") -> None:
        hidden = pl.col("inference_call_id").is_in(self.facts.hidden("inference_calls").implode())
        cause = pl.when(hidden).then(pl.lit("call quarantined")).otherwise(pl.lit("call not yet ingested"))
        self.blame(without(other.calls, self.calls).with_columns(cause=cause))
        self.blame(without(self.skips, other.skips).with_columns(cause=pl.format("{}: {}", "stage", "reason")))

    def explain(self, table: str, missing: pl.DataFrame) -> pl.Series:
        """Why each row is missing. The causes are kept, for the rows that later tables make of these."""
        near = pl.col("stage").is_null() | pl.col("stage").is_in(ancestors(table) if table in STEPS else {table})
        found = explained(missing, self.causes.filter(near))
        self.blame(found.drop_nulls("cause").with_columns(stage=pl.lit(table)))
        return found["cause"].fill_null(UNEXPLAINED)


def _one_sided(rows: pl.DataFrame, key: list[str], causes: pl.Series, examples: int) -> dict[str, Any]:
    shown = zip(rows.head(examples).iter_rows(named=True), causes, strict=False)
    return {
        "rows": rows.height,
        "reasons": dict(causes.value_counts().sort("count", "cause", descending=[True, False]).iter_rows()),
        "examples": [{"key": {name: row[name] for name in key}, "reason": cause} for row, cause in shown],
    }


def _changed(changes: Changes, examples: int) -> dict[str, Any]:
    before, after = (rows.drop("content_hash", strict=False) for rows in (changes.before, changes.after))
    counts = {name: before[name].ne_missing(after[name]).sum() for name in before.columns}
    return {
        "rows": before.height,
        "columns": {name: count for name, count in counts.items() if count},
        "examples": [
            {
                "key": {name: old[name] for name in changes.key},
                "columns": {name: [old[name], new[name]] for name in old if old[name] != new[name]},
            }
            for old, new in zip(before.head(examples).to_dicts(), after.head(examples).to_dicts(), strict=True)
        ],
    }


def differences(
    store: Store, first: tuple[BuildRecord, Manifest], second: tuple[BuildRecord, Manifest], examples: int
) -> dict[str, Any]:
    """For each table the rows gained, lost and changed from the first build to the second; and the skips that moved."""
    old, new = _Side(store, *first), _Side(store, *second)
    old.set_against(new)
    new.set_against(old)
    names = {*old.keys, *new.keys} - {SKIP_LOG}
    tables = {}
    for name in dict.fromkeys([*(step for step in in_order() if step in names), *sorted(names)]):
        changes = compare(*outlines(old.rows(name), new.rows(name)))
        tables[name] = {
            "gained": _one_sided(changes.gained, changes.key, old.explain(name, changes.gained), examples),
            "lost": _one_sided(changes.lost, changes.key, new.explain(name, changes.lost), examples),
            "changed": _changed(changes, examples),
        }
    before, after = (side.skips.group_by("stage", "reason").len(name) for side, name in ((old, "from"), (new, "to")))
    skips = before.join(after, on=["stage", "reason"], how="full", coalesce=True).fill_null(0).sort("stage", "reason")
    return {"tables": tables, "skips": skips.filter(pl.col("from") != pl.col("to")).to_dicts()}
