"""One finished build and its calls, without whatever is quarantined now."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from sediment_assets.engine.catalog import TABLES, TRAINING
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table
from sediment_assets.engine.quarantine import erasures
from sediment_assets.engine.quarantine.traces import Trace, trace_of
from sediment_assets.engine.snapshots import load_snapshot
from sediment_assets.errors import InputError
from sediment_assets.explain.finished import Finished
from sediment_assets.export.finding import finished
from sediment_assets.frames import CALL
from sediment_assets.shapes.kinds import schema_of

P = ParamSpec("P")
T = TypeVar("T")
PLACE = "place_in_table"


class NotFound(InputError):
    """The build has no such thing, or it is quarantined."""


def state_of(store: Store) -> list[object]:
    """It changes with each build, quarantine and erasure, and is quick to ask for."""
    logs = (f"{table.path}/_delta_log" for table in (builds_table(store), store.table("quarantine_records")))
    return [sorted(store.objects.entries(folder)) for folder in (*logs, erasures.FOLDER)]


class View(Finished):
    def __init__(self, store: Store, build_id: str | None = None) -> None:
        """Without an id, of the build that `load` reads."""
        self.state = state_of(store)
        erasures.refuse_unfinished(store)
        self.now = store.facts()
        super().__init__(store, finished(store, build_id)[0])
        self.snapshot = load_snapshot(store, self.record.build_id)
        self.outdated = not self.now.quarantined.equals(self.facts.quarantined)
        self.facts.quarantined = self.now.quarantined
        self.messages = StoredMessages(self.facts)
        self.answers: dict[Any, Any] = {}

    @cached_property
    def trace(self) -> Trace:
        """A call that resends a quarantined one counts as quarantined, in any table and under any policy."""
        found = trace_of(self.now, self.now.quarantined)
        names = self.now.hidden_at(self.now.revision).names
        return Trace(pl.concat([found.facts, found.resent]), found.withheld, names)

    def recorded(self, ids: pl.Series | None = None) -> pl.LazyFrame:
        """The calls with these ids, or all. Their messages are hashes."""
        sessions = None if ids is None else self.calls.filter(pl.col(CALL).is_in(ids.implode()))["session_id"].unique()
        rows = self.facts.visible("inference_calls", sessions)
        rows = rows if ids is None else rows.filter(pl.col(CALL).is_in(ids.implode()))
        return rows.filter(~pl.col(CALL).is_in(self.trace.resent["fact_id"].implode()))

    @cached_property
    def calls(self) -> pl.DataFrame:
        """Every call without its messages, in order of time."""
        return self.recorded().select(CALL, "session_id", "model", "observed_at").collect().sort("observed_at", CALL)

    @cached_property
    def sets(self) -> list[str]:
        """The training tables. Those of a build from before rows had ids are left out."""
        return [name for name in TRAINING if name in self._files and "row_id" in self.whole(name).collect_schema()]

    def whole(self, name: str) -> pl.LazyFrame:
        """A table as it was published, which may hold what has since been quarantined."""
        return super().scan(name)

    def scan(self, name: str, *, placed: bool = False) -> pl.LazyFrame:
        """With `placed`, each row has its `PLACE` in `whole`."""
        rows = self.whole(name)
        if name not in TABLES:
            return rows
        stored, columns = rows.collect_schema(), schema_of(TABLES[name].shape).items()
        rows = rows.with_columns(pl.lit(None, kind).alias(key) for key, kind in columns if key not in stored)
        if (self.outdated or self.policy.upstream) and self.trace.facts.height:
            rows = rows.with_row_index(PLACE).filter(~pl.col(PLACE).is_in(_hidden_places(self, name).implode()))
            return rows if placed else rows.drop(PLACE)
        return rows.with_row_index(PLACE) if placed else rows


def once(answer: Callable[Concatenate[View, P], T]) -> Callable[Concatenate[View, P], T]:
    """Work it out once for each view, and let it go with that."""

    @wraps(answer)
    def remembered(view: View, /, *args: P.args, **named: P.kwargs) -> T:
        if (key := (answer, args, *named.items())) not in view.answers:
            view.answers[key] = answer(view, *args, **named)
        return view.answers[key]  # type: ignore[no-any-return]

    return remembered


@once
def _hidden_places(view: View, name: str) -> pl.Series:
    return view.trace.places(view.whole(name))
