"""One finished build and its calls, without whatever is quarantined now."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from sediment_assets.engine.catalog import TABLES, TRAINING
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table, file_keys, snapshot_of
from sediment_assets.engine.quarantine.citations import FACT
from sediment_assets.engine.quarantine.traces import Trace, trace_of
from sediment_assets.errors import InputError
from sediment_assets.export.earlier import scan_table
from sediment_assets.export.finding import finished
from sediment_assets.frames import CALL
from sediment_assets.shapes.kinds import schema_of

P, T = ParamSpec("P"), TypeVar("T")
PLACE = "place_in_table"


class NotFound(InputError):
    """The build has no such thing, or it is quarantined."""


def state_of(store: Store) -> list[object]:
    """It changes with each build, quarantine and erasure, and is quick to ask for."""
    logs = builds_table(store), store.table("quarantine_records")
    return [sorted(store.objects.entries(f"{table.path}/_delta_log")) for table in logs]


class View:
    def __init__(self, store: Store, build_id: str | None = None) -> None:
        """Without an id, of the build that `load` reads."""
        self.store, self.state = store, state_of(store)
        self.record, manifest = finished(store, build_id)
        self.snapshot = snapshot_of(store, self.record.build_id)
        self._files, self.now = file_keys(self.record, manifest), store.facts()
        self.facts = store.facts_of(self.snapshot) or self.now
        hidden_since = self.now.quarantined.join(self.facts.quarantined, on=list(FACT), how="anti").height
        self.outdated = self.now.revision != self.record.quarantine_revision
        # Sediment 0.6.1's rules leave in the calls that resend a quarantined one.
        self._clean = not (self.outdated or hidden_since or self.snapshot is None or self.snapshot.policy.upstream)
        self.facts.quarantined = self.now.quarantined
        self.messages = StoredMessages(self.facts)
        self.answers: dict[Any, Any] = {}

    @cached_property
    def trace(self) -> Trace:
        """A call that resends a quarantined one counts as quarantined, in any table."""
        found = trace_of(self.now, self.now.quarantined)
        names = self.now.hidden_at(self.now.revision).names
        return Trace(pl.concat([found.facts, found.resent]), found.withheld, names)

    def calls(self, ids: pl.Series | None = None) -> pl.LazyFrame:
        """Those with these ids, or all. Their messages are hashes."""
        rows = self.facts.visible("inference_calls")
        rows = rows if ids is None else rows.filter(pl.col(CALL).is_in(ids.implode()))
        return rows.filter(~pl.col(CALL).is_in(self.trace.resent["fact_id"].implode()))

    @cached_property
    def listed_calls(self) -> pl.DataFrame:
        """Every call without its messages, in order of time."""
        return self.calls().select(CALL, "session_id", "model", "observed_at").collect().sort("observed_at", CALL)

    @cached_property
    def sets(self) -> list[str]:
        """The training tables. Those of a build from before rows had ids are left out."""
        return [name for name in TRAINING if name in self._files and "row_id" in self._whole(name).collect_schema()]

    def _whole(self, name: str) -> pl.LazyFrame:
        return scan_table(self.store, self._files.get(name, []), name)

    def table(self, name: str, *, placed: bool = False) -> pl.LazyFrame:
        """A published table. With `placed`, each row has the `PLACE` at which `row` finds it."""
        rows = self._whole(name)
        lacking = {key: kind for key, kind in schema_of(TABLES[name].shape).items() if key not in rows.collect_schema()}
        rows = rows.with_columns(pl.lit(None, kind).alias(key) for key, kind in lacking.items())
        if not placed and self._clean:
            return rows
        rows = rows.with_row_index(PLACE)
        if not self._clean and self.trace.facts.height:
            rows = rows.filter(~pl.col(PLACE).is_in(_hidden_places(self, name).implode()))
        return rows if placed else rows.drop(PLACE)

    def row(self, name: str, place: int) -> dict[str, Any]:
        return self._whole(name).slice(place, 1).collect().row(0, named=True)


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
    return view.trace.places(view._whole(name))
