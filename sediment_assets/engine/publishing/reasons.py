"""Why a row of a training table differs between two builds, from what those builds recorded."""

from functools import cached_property

import polars as pl
import polars.selectors as cs

from sediment_assets.engine.catalog import SKIP_LOG, STEPS, in_order
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.publishing.builds import file_keys, latest_build, manifest_of, scan_files, snapshot_of
from sediment_assets.engine.quarantine.citations import CITED_CALLS
from sediment_assets.engine.quarantine.withheld import withheld_calls
from sediment_assets.engine.table import Doubt
from sediment_assets.frames import CALL, Skip, first_reason
from sediment_assets.shapes.kinds import schema_of

_SUBJECT = pl.Schema({"session_id": pl.String, CALL: pl.String})
_SKIP = ["stage", "reason", *_SUBJECT]
_WATCHED = {"split": "split_changed", "reward": "reward_changed", "chars": "text_changed"}
_OUTLINE = pl.Schema(dict.fromkeys(["row_id", *_SUBJECT, *_WATCHED], pl.String()))
_RULES = {"policy_changed", "upgraded"}
_ADDED, _WITHDRAWN = pl.col("change") == "added", pl.col("change") == "withdrawn"
_AT_ONCE = pl.col("at_once")
"""Whether a quarantine had withdrawn the row already, without a build."""


class Published:
    """A build, as far as it can still be read. What `gc` has dropped of it reads as empty."""

    def __init__(self, store: Store, build_id: str) -> None:
        self.store, self.build_id, self.record = store, build_id, latest_build(store, build_id=build_id)
        self.counts = {table.name: table.rows for table in self.record.tables} if self.record else {}

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return snapshot_of(self.store, self.build_id)

    @cached_property
    def facts(self) -> Facts | None:
        return self.store.facts_of(self.snapshot)

    @cached_property
    def files(self) -> dict[str, list[str]]:
        manifest = self.record and manifest_of(self.store, self.record)
        return file_keys(self.record, manifest) if self.record and manifest else {}

    def is_whole(self, name: str) -> bool:
        keys = self.files.get(name)
        return bool(keys and {*keys} <= {*self.store.objects.keys(keys[0].rpartition("/")[0])})

    def scan(self, name: str, other: "Published") -> pl.LazyFrame:
        """The rows of the files that the other build does not share."""
        own = {*self.files.get(name, ())} - {*other.files.get(name, ())}
        return scan_files(self.store, sorted(own) if own and self.is_whole(name) else [])

    def outline(self, name: str, other: "Published", ids: pl.Series) -> pl.DataFrame:
        """Each row's session, its call if it is about one, and the watched columns as text."""
        if "row_id" not in (columns := (rows := self.scan(name, other)).collect_schema()):
            return _OUTLINE.to_frame()
        rows = rows.filter(pl.col("row_id").is_in(ids.implode()))
        nested = isinstance(columns.get("metadata"), pl.Struct)
        cited = rows.select(pl.col("metadata").struct.unnest()) if nested else rows
        calls = cs.expand_selector(cited, CITED_CALLS & cs.string())
        call = (pl.col("metadata").struct[calls[0]] if nested else pl.col(calls[0])) if calls else pl.lit(None)
        return rows.select("row_id", "session_id", call.alias(CALL), *_WATCHED).cast(_OUTLINE).collect()

    def skips(self, other: "Published") -> pl.LazyFrame:
        skips = self.scan(SKIP_LOG, other)
        return (skips if skips.collect_schema() else pl.LazyFrame(schema=schema_of(Skip))).select(*_SKIP)

    def calls(self, other: "Published", rows: pl.DataFrame) -> pl.DataFrame:
        """The stored ones of these rows and their sessions, and whether a quarantine kept each `hidden`."""
        if self.facts is None:
            return _SUBJECT.to_frame().with_columns(hidden=False)
        resent = self.skips(other).filter(stage=withheld_calls.name).select(CALL).collect()[CALL]
        hidden = pl.col(CALL).is_in(pl.concat([self.facts.hidden("inference_calls"), resent]).implode())
        found = (self.facts.find("inference_calls", key, rows[key].drop_nulls().unique()) for key in _SUBJECT)
        return pl.concat(calls.select(*_SUBJECT, hidden=hidden) for calls in found).unique().collect()


def _causes(old: Published, new: Published) -> tuple[list[str], str | None]:
    """Each way in which the inputs of two builds differ, and the kinds of evidence that are new."""
    if (then := old.snapshot) is None or (now := new.snapshot) is None:
        return ["rebuilt"], None
    orders = {*new.facts.log["action"][then.quarantine_revision :]} if new.facts else set()
    evidence = [name for name, at in now.fact_versions.items() if at != then.fact_versions.get(name, 0)]
    evidence = sorted({*evidence} - {"quarantine_records", "messages", "raw_fragments"})
    evidence += ["commits"] * (now.mirrors != then.mirrors) + ["verifiers"] * (now.verifiers != then.verifiers)
    differs = {
        "policy_changed": now.policy.digest != then.policy.digest,
        "upgraded": now.code != then.code,
        "quarantined": "quarantine" in orders,
        "released": "release" in orders,
        "new_evidence": bool(evidence),
    }
    return [cause for cause, holds in differs.items() if holds] or ["rebuilt"], ", ".join(evidence) or None


def _among(calls: pl.DataFrame) -> pl.Expr:
    """Whether a row's call is one of these; or its session, if it is about no one call."""
    by_session = pl.col("session_id").is_in(calls["session_id"].implode())
    return pl.coalesce(pl.col(CALL).is_in(calls[CALL].implode()), by_session)


def _skip(rows: pl.DataFrame, name: str, ours: Published, theirs: Published) -> pl.Expr:
    """The skip that only our build has for a row's call, or for all its session. That of the latest step holds."""
    stages = in_order([name]) if name in STEPS and theirs.is_whole(SKIP_LOG) else [name]
    doubts = [why for step in STEPS.values() for why, meaning in step.skips.items() if isinstance(meaning, Doubt)]
    near = _among(rows) & pl.col("stage").is_in(stages) & ~pl.col("reason").is_in(doubts)
    own = ours.skips(theirs).filter(near).join(theirs.skips(ours).filter(near), _SKIP, "anti", nulls_equal=True)
    skips = own.sort(pl.col("stage").cast(pl.Enum(stages)), "reason").collect()
    named = (skips.drop_nulls(CALL), CALL), (skips.filter(pl.col(CALL).is_null()), "session_id")
    reasons = ((key, dict(some.select(key, "reason").iter_rows())) for some, key in named)
    return pl.coalesce(pl.col(key).replace_strict(by, default=None, return_dtype=pl.String) for key, by in reasons)


def _certain(rows: pl.DataFrame, old: Published, new: Published, causes: list[str]) -> pl.Expr:
    """The reasons that hold whatever else differs between the builds."""
    known = old.calls(new, rows)
    hidden_then, hidden_now = known.filter("hidden"), new.calls(old, rows).filter("hidden")
    hidden, shown = hidden_now.join(hidden_then, CALL, "anti"), hidden_then.join(hidden_now, CALL, "anti")
    arrived = _ADDED & (old.facts is not None)
    return first_reason(
        quarantined=(_WITHDRAWN & _AT_ONCE) | (~_ADDED & _among(hidden)),
        released=~_WITHDRAWN & (_among(shown) | (_AT_ONCE & ("released" in causes))),
        new_session=arrived & ~pl.col("session_id").is_in(known["session_id"].implode()),
        new_call=arrived & ~_among(known),
    )


def _moved(column: str) -> pl.Expr:
    """The old and the new value, if a row that both builds have differs there."""
    was, now = pl.col(f"{column}_was"), pl.col(column)
    differs = ~_ADDED & ~_WITHDRAWN & pl.col("split_was").is_not_null() & was.ne_missing(now)
    return pl.when(differs).then(pl.format(column + " {} -> {}", was.fill_null("null"), now.fill_null("null")))


def with_reasons(changes: pl.DataFrame, name: str, old: Published | None, new: Published) -> pl.DataFrame:
    """Add each change's `reason` and `detail`."""
    if old is None:
        return changes.with_columns(reason=pl.lit("first_build"))
    rows = changes.join(new.outline(name, old, changes["row_id"]), "row_id", "left", maintain_order="left")
    rows = rows.join(old.outline(name, new, changes["row_id"]), "row_id", "left", suffix="_was", maintain_order="left")
    rows = rows.with_columns(pl.coalesce(key, f"{key}_was") for key in _SUBJECT)
    causes, evidence = _causes(old, new)
    certain, general = _certain(rows, old, new, causes), pl.lit(" or ".join(causes))
    skip = pl.when(_WITHDRAWN).then(_skip(rows.filter(_WITHDRAWN), name, new, old))
    own = first_reason(skip, **{reason: _moved(column).is_not_null() for column, reason in _WATCHED.items()})
    return rows.select(
        *changes.columns,
        reason=pl.coalesce(certain, general if _RULES & {*causes} else own, general),
        detail=pl.when(certain.is_null()).then(pl.coalesce(skip, *map(_moved, _WATCHED), pl.lit(evidence, pl.String))),
    )
