"""A lakehouse, with the product's fact tables in it."""

from collections.abc import Mapping
from functools import cached_property
from threading import Lock

import polars as pl
from pydantic import TypeAdapter, ValidationError

from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.migrations import migrate
from sediment_assets.engine.lakehouse.summaries import by_session
from sediment_assets.engine.quarantine.withheld import RECORDED
from sediment_assets.errors import InputError, describe
from sediment_assets.facts.catalog import FACTS, GROUPS, LATER_READINGS, LOGGED, STORED, stored_schema
from sediment_assets.facts.groups import Members, Stored, members
from sediment_assets.facts.readings import best_calls, best_edits
from sediment_assets.facts.ties import CALLS, LATER, tied_sessions, values
from sediment_assets.facts.twins import (
    ANSWER,
    FROM_GATEWAY,
    FROM_TRANSCRIPT,
    TWINS,
    as_one_account,
    as_one_call,
    twin_calls,
)
from sediment_assets.frames import CALL
from sediment_assets.shapes.scalars import OrgId
from sediment_resources.delta import Table
from sediment_resources.index import INDEXES
from sediment_resources.lakehouse import Lakehouse
from sediment_resources.lookup import Lookup
from sediment_resources.objects import Folder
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

    def lookup(self, name: str) -> Lookup:
        """A table as it is now, to be read by key."""
        return Lookup(self.table(name), Folder(str(self.local_folder)))

    def forget_indexes(self) -> None:
        """They hold the ids of sessions and hashes of other ids, and are made again when needed."""
        for objects in (self.objects, Folder(str(self.local_folder))):
            objects.delete(entry.key for entry in objects.entries(INDEXES, drafts=True))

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
        self._lookups: dict[str, Lookup] = {}
        self._opening = Lock()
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
        found = members(groups, self.find, self.stored)
        return found._replace(facts=pl.concat([alone, found.facts]))

    def hidden_at(self, revision: int) -> Members:
        return self.named_by(self.orders_at(revision))

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """A name for the rows of each table. Its version is none: a restored table uses the same numbers again."""
        return {name: self.store.table(name).digest(at) for name, at in self.versions.items() if name in STORED}

    @cached_property
    def _mixed(self) -> bool:
        return all(map(self.lookup(CALLS).any, (FROM_TRANSCRIPT, FROM_GATEWAY)))

    def _twins_in(self, stored: Stored) -> pl.DataFrame:
        if not self._mixed:
            return TWINS.to_frame()
        calls = best_calls(stored(CALLS).filter(FROM_TRANSCRIPT | FROM_GATEWAY), stored(LATER))
        return twin_calls(calls, self.find("messages", "hash", values(ANSWER, calls)))

    @cached_property
    def twins(self) -> pl.DataFrame:
        """All the calls that both a gateway and a transcript recorded."""
        return self._twins_in(self.stored)

    def with_twins(self, hidden: pl.DataFrame) -> pl.DataFrame:
        """A call that is quarantined under one id must not come back under the other."""
        if len(calls := hidden.filter(fact_table=CALLS)["fact_id"]) and self._mixed:
            twins = self._twins_in(self._part(CALLS, values("session_id", self.find(CALLS, CALL, calls))))
            both = twins.select(CALL, "twin_id").filter(pl.any_horizontal(pl.all().is_in(calls.implode())))
            hidden = pl.concat([hidden, both.unpivot().select(fact_table=pl.lit(CALLS), fact_id="value")])
        return hidden.unique().sort(pl.all())

    @property
    def revision(self) -> int:
        return self.log.height

    def stored(self, table: str) -> pl.LazyFrame:
        """A table that is newer than the snapshot is empty in it. `rejects`, which no build reads, is never pinned."""
        if table != "rejects" and not self.versions.get(table):
            return pl.LazyFrame(schema=stored_schema(table))
        return self.store.table(table).scan(None if table == "rejects" else self.versions[table])

    def lookup(self, table: str) -> Lookup:
        """It also has the rows that came after this version."""
        with self._opening:
            if table not in self._lookups:
                self._lookups[table] = self.store.lookup(table)
            return self._lookups[table]

    def find(self, table: str, key: str | pl.Expr, wanted: pl.Series) -> pl.LazyFrame:
        """The stored rows whose key is one of these. No others are read, but for their neighbours in a file."""
        version = self.versions.get(table)
        return self.lookup(table).find(key, wanted, version) if version else self.stored(table)

    def tied(self, table: str, sessions: pl.Series) -> pl.Series:
        """These sessions, and those without which their rows cannot be read at some version."""
        mixed = table in (CALLS, LATER) and self._mixed
        if table in (CALLS, LATER) and not mixed and not self.lookup(LATER).rows:
            return sessions
        return tied_sessions(lambda name, key, wanted: self.lookup(name).find(key, wanted), table, sessions, mixed)

    def _part(self, table: str, sessions: pl.Series) -> Stored:
        """The stored rows that the visible ones of these sessions are made from."""
        sessions, table = self.tied(table, sessions), CALLS if table == LATER else table
        part = {table: (rows := self.find(table, "session_id", sessions))}
        if (later := LATER_READINGS.get(table)) == LATER:
            part[LATER] = self.find(LATER, "session_id", sessions)
        elif later and self.versions.get(later):
            part[later] = self.find(later, "fact_id", values(FACTS[table].id_field, rows))
        return part.__getitem__

    def hidden(self, table: str) -> pl.Series:
        return (self.quarantined.filter(fact_table=table) if self.quarantined.height else self.quarantined)["fact_id"]

    def _withheld(self, later: str, stored: Stored) -> pl.LazyFrame:
        """The facts whose later readings are hidden: the fact is, or one of them, whose text the next would repeat."""
        is_hidden = pl.col(FACTS[later].id_field).is_in(self.hidden(later).implode())
        named = stored(later).filter(is_hidden).select(_READ_OF[later])
        facts = self.quarantined.filter(pl.col("fact_table").replace_strict(LATER_READINGS, default="") == later)
        return pl.concat([named, facts.lazy().select(pl.col("fact_id").alias(_READ_OF[later]))])

    def by_session(self, table: str) -> pl.DataFrame:
        """How many visible `rows` each session has, a `digest` of them, and when the first was `started_at`."""
        if table not in self._by_session:
            self._by_session[table] = by_session(self, table)
        return self._by_session[table]

    def visible(self, table: str, sessions: pl.Series | None = None) -> pl.LazyFrame:
        """The facts that are not quarantined, by id. What was read more than once, or in two sources, is one row."""
        if sessions is None:
            return self._visible(table, self.stored)
        sessions = sessions.cast(pl.String)
        rows = self._visible(table, self._part(table, sessions))
        return rows.filter(pl.col("session_id").is_in(sessions.implode(), nulls_equal=True))

    def visible_among(self, table: str, ids: pl.Series) -> pl.Series:
        """Those of some ids that are of visible facts, in order."""
        key, sessions = FACTS[table].id_field, None
        if "session_id" in FACTS[table].model_fields:  # a call may be visible in a session that is tied to its own
            sessions = self.tied(table, values("session_id", self.find(table, key, ids)))
        return self.visible(table, sessions).select(key).filter(pl.col(key).is_in(ids.implode())).collect()[key]

    def _visible(self, table: str, stored: Stored) -> pl.LazyFrame:
        id_field = FACTS[table].id_field
        rows = stored(table).drop("natural_key", "agreement", "marks", strict=False)
        rows = rows.filter(~pl.col(id_field).is_in(self.hidden(table).implode()))
        if later := LATER_READINGS.get(table):
            if self.versions.get(later):
                readings = self._visible(later, stored)
                rows = best_calls(rows, readings) if table == CALLS else best_edits(table, rows, readings)
            if table == CALLS and (twins := self.twins if stored == self.stored else self._twins_in(stored)).height:
                rows = as_one_call(rows, twins)
            rows = rows.drop("rank")
        elif table in LATER_READINGS.values():
            rows = rows.join(self._withheld(table, stored), on=_READ_OF[table], how="anti")
        return as_one_account(table, rows).sort(id_field)

    def recorded_calls(self, hidden: pl.Series, sessions: pl.Series | None = None) -> pl.LazyFrame:
        """Every reading of these calls, as `hidden`, and the other visible calls: of some sessions, or of all."""
        chosen = pl.col(CALL).is_in(hidden.implode())
        readings = [self.find(table, CALL, hidden) for table in (CALLS, LATER)]
        parts = (*readings, self.visible(CALLS, sessions).filter(~chosen))
        return pl.concat(rows.select(RECORDED) for rows in parts).with_columns(hidden=chosen)

    def shown(self, table: str) -> pl.LazyFrame:
        """The rows of any stored table, without quarantined facts."""
        return self.visible(table) if table in FACTS else self.log.lazy() if table in LOGGED else self.stored(table)

    def counts(self) -> dict[str, int]:
        return {table: self._count(table) for table in (*LOGGED, "messages", "rejects")}

    def _count(self, table: str) -> int:
        if table in (CALLS, "developer_decisions"):  # the rows of the others are not joined to one another
            return int(self.by_session(table)["rows"].sum())
        return int(self.shown(table).select(pl.len()).collect(engine="streaming").item())

    def state(self, table: str) -> list[object]:
        """What the visible rows of a table depend on."""
        tables = [table, LATER_READINGS[table]] if table in LATER_READINGS else [table]
        return [(self.digests.get(name, ""), self.hidden(name).to_list()) for name in tables]
