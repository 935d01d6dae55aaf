"""A lakehouse, with the product's fact tables in it."""

from collections.abc import Mapping
from functools import cached_property

import polars as pl
from pydantic import TypeAdapter, ValidationError

from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.migrations import migrate
from sediment_assets.engine.quarantine.withheld import RECORDED
from sediment_assets.errors import InputError, describe
from sediment_assets.facts.catalog import FACTS, GROUPS, LATER_READINGS, LOGGED, STORED, stored_schema
from sediment_assets.facts.groups import Members, members
from sediment_assets.facts.readings import best_calls, best_edits
from sediment_assets.facts.twins import FROM_GATEWAY, FROM_TRANSCRIPT, TWINS, as_one_call, as_one_decision, twin_calls
from sediment_assets.shapes.scalars import OrgId
from sediment_resources.delta import Table
from sediment_resources.lakehouse import Lakehouse
from sediment_resources.settings import Settings

DEFAULT_ORG_ID, DEMO_ORG_ID = "local", "demo"
LOCAL_REMOTES = "local-remotes.json"
"""The folders that stand in for the demo's clone URLs."""
_READ_OF = {"call_continuations": "inference_call_id", "edit_rereadings": "fact_id"}


class Store(Lakehouse):
    def __init__(self, settings: Settings | None = None, *, read_only: bool = False) -> None:
        """With `read_only`, nothing is written, and an earlier format is read as it is."""
        super().__init__(settings or Settings(), read_only=read_only)
        if not read_only:
            migrate(self)
        if self.settings.org_id:
            try:
                wanted = TypeAdapter(OrgId).validate_python(self.settings.org_id)
            except ValidationError as error:
                raise InputError(f"SEDIMENT_ORG_ID {describe(error)}") from None
            if (served := self.org_id if read_only else self.claim(wanted)) not in (wanted, None):
                raise InputError(
                    f"{self.objects.root} serves the organisation {served}, not {wanted}; "
                    "change SEDIMENT_ORG_ID or SEDIMENT_LAKEHOUSE"
                )

    @cached_property
    def holds_demo(self) -> bool:
        """Then it takes no facts but the demo's own."""
        return self.org_id == DEMO_ORG_ID and self.objects.get_json(LOCAL_REMOTES) is not None

    def table(self, name: str) -> Table:
        return Table(self.objects, f"facts/{name}", stored_schema(name), append_only=True)

    def fact_versions(self) -> dict[str, int]:
        """A consistent version of each table: read against the order of writing, so that nothing refers to nothing."""
        names = ["quarantine_records", *(name for name in STORED if name not in ("quarantine_records", "rejects"))]
        return {name: self.table(name).version() for name in reversed(names)}

    def facts(self, versions: Mapping[str, int] | None = None) -> "Facts":
        return Facts(self, versions or self.fact_versions())

    def facts_of(self, snapshot: Snapshot | None) -> "Facts | None":
        """What a snapshot read, unless the tables have since been restored to a time before it."""
        if snapshot is None:
            return None
        digests = {name: self.table(name).digest(at) for name, at in snapshot.fact_versions.items() if name in STORED}
        held = all(
            found is not None and snapshot.fact_digests.get(name, found) == found for name, found in digests.items()
        )
        return self.facts(snapshot.fact_versions) if held else None


class Facts:
    """The fact tables at fixed versions."""

    def __init__(self, store: Store, versions: Mapping[str, int]) -> None:
        self.store, self.versions = store, dict(versions)
        self._by_session: dict[str, pl.DataFrame] = {}
        self.log = self.stored("quarantine_records").sort("revision").collect()

    @cached_property
    def quarantined(self) -> pl.DataFrame:
        return self.with_twins(self.hidden_at(self.revision).facts)

    def orders_at(self, revision: int) -> pl.DataFrame:
        """The facts and groups whose latest record, up to that one, says `quarantine`."""
        latest = self.log.head(revision).unique(["fact_table", "fact_id"], keep="last")
        return latest.filter(action="quarantine").select("fact_table", "fact_id")

    def named_by(self, orders: pl.DataFrame) -> Members:
        """The facts that are named, alone or by their group."""
        alone, groups = (orders.filter(pl.col("fact_table").is_in(GROUPS) == whole) for whole in (False, True))
        if groups.is_empty():
            return Members(alone, {})
        found = members(groups, self.stored)
        return found._replace(facts=pl.concat([alone, found.facts]))

    def hidden_at(self, revision: int) -> Members:
        return self.named_by(self.orders_at(revision))

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """A name for the rows of each table. Its version is none: a restored table uses the same numbers again."""
        return {name: self.store.table(name).digest(at) for name, at in self.versions.items() if name in STORED}

    @cached_property
    def twins(self) -> pl.DataFrame:
        """The calls that both a gateway and a transcript recorded."""
        calls = self.stored("inference_calls")
        if not all(calls.select(FROM_TRANSCRIPT.any(), FROM_GATEWAY.any()).collect().row(0)):
            return TWINS.to_frame()
        calls = best_calls(calls.filter(FROM_TRANSCRIPT | FROM_GATEWAY), self.stored("call_continuations"))
        return twin_calls(calls, self.stored("messages"))

    def with_twins(self, hidden: pl.DataFrame) -> pl.DataFrame:
        """A call that is quarantined under one id must not come back under the other."""
        if len(calls := hidden.filter(fact_table="inference_calls")["fact_id"]):
            both = self.twins.select("inference_call_id", "twin_id").filter(
                pl.any_horizontal(pl.all().is_in(calls.implode()))
            )
            hidden = pl.concat([hidden, both.unpivot().select(fact_table=pl.lit("inference_calls"), fact_id="value")])
        return hidden.unique().sort(pl.all())

    @property
    def revision(self) -> int:
        return self.log.height

    def stored(self, table: str) -> pl.LazyFrame:
        """A table that is newer than the snapshot is empty in it. `rejects`, which no build reads, is never pinned."""
        return self.store.table(table).scan(None if table == "rejects" else self.versions.get(table, 0))

    def hidden(self, table: str) -> pl.Series:
        return (self.quarantined.filter(fact_table=table) if self.quarantined.height else self.quarantined)["fact_id"]

    def _withheld(self, later: str) -> pl.LazyFrame:
        """The facts whose later readings are hidden: the fact is, or one of them, whose text the next would repeat."""
        is_hidden = pl.col(FACTS[later].id_field).is_in(self.hidden(later).implode())
        named = self.stored(later).filter(is_hidden).select(_READ_OF[later])
        facts = self.quarantined.filter(pl.col("fact_table").replace_strict(LATER_READINGS, default="") == later)
        return pl.concat([named, facts.lazy().select(pl.col("fact_id").alias(_READ_OF[later]))])

    def by_session(self, table: str) -> pl.DataFrame:
        """How many visible `rows` each session has, a `digest` of them, and when the first was `started_at`."""
        if table not in self._by_session:
            rows = self.visible(table).select(
                "session_id", digest=pl.struct(pl.all()).hash(), started_at=FACTS[table].clock_field
            )
            sums = pl.len().cast(pl.Int64).alias("rows"), pl.col("digest").bitwise_xor(), pl.min("started_at")
            self._by_session[table] = rows.group_by("session_id").agg(sums).sort("session_id").collect()
        return self._by_session[table]

    def visible(self, table: str, sessions: pl.Series | None = None) -> pl.LazyFrame:
        """The facts that are not quarantined, by id. What was read more than once, or in two sources, is one row."""
        if sessions is not None:
            return self.visible(table).filter(pl.col("session_id").is_in(sessions.implode(), nulls_equal=True))
        id_field = FACTS[table].id_field
        rows = self.stored(table).drop("natural_key", "agreement", "marks", strict=False)
        rows = rows.filter(~pl.col(id_field).is_in(self.hidden(table).implode()))
        if later := LATER_READINGS.get(table):
            if self.versions.get(later):
                readings = self.visible(later)
                rows = best_calls(rows, readings) if table == "inference_calls" else best_edits(table, rows, readings)
            if table == "inference_calls" and self.twins.height:
                rows = as_one_call(rows, self.twins)
            rows = rows.drop("rank")
        elif table in LATER_READINGS.values():
            rows = rows.join(self._withheld(table), on=_READ_OF[table], how="anti")
        return (as_one_decision(rows) if table == "developer_decisions" else rows).sort(id_field)

    def recorded_calls(self, hidden: pl.Series) -> pl.LazyFrame:
        """Every reading of these calls, as `hidden`, and the other calls that are visible."""
        chosen = pl.col("inference_call_id").is_in(hidden.implode())
        readings = [self.stored(table).filter(chosen) for table in ("inference_calls", "call_continuations")]
        parts = (*readings, self.visible("inference_calls").filter(~chosen))
        return pl.concat(rows.select(RECORDED) for rows in parts).with_columns(hidden=chosen)

    def shown(self, table: str) -> pl.LazyFrame:
        """The rows of any stored table, without quarantined facts."""
        return self.visible(table) if table in FACTS else self.log.lazy() if table in LOGGED else self.stored(table)

    def counts(self) -> dict[str, int]:
        tables = [*LOGGED, "messages", "rejects"]
        return {table: self.shown(table).select(pl.len()).collect().item() for table in tables}

    def state(self, table: str) -> list[object]:
        """What the visible rows of a table depend on."""
        tables = [table, LATER_READINGS[table]] if table in LATER_READINGS else [table]
        return [(self.digests.get(name, ""), self.hidden(name).to_list()) for name in tables]
