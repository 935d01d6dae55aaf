"""What shows that some facts are in a table: their ids and, for calls, their words wherever those were sent again."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.quarantine.citations import FACT, citing
from sediment_assets.engine.quarantine.narrowing import recorded_calls
from sediment_assets.engine.quarantine.quotes import quoting
from sediment_assets.engine.quarantine.withheld import WITHHELD, withheld_calls
from sediment_assets.facts.catalog import FACTS
from sediment_assets.facts.erasures import Reach
from sediment_assets.frames import CALL

_CONVERSATIONS = {"prompt", "messages", "turns", "response", "segments", "input_messages"}


def has_conversations(rows: pl.DataFrame | pl.LazyFrame) -> bool:
    return not _CONVERSATIONS.isdisjoint(rows.collect_schema())


class Trace(NamedTuple):
    facts: pl.DataFrame
    """Their `fact_table` and `fact_id`."""
    withheld: pl.DataFrame = WITHHELD.to_frame()
    """What `withheld_calls` gives if they are quarantined."""
    names: Mapping[str, set[str]] = {}
    """The values that a column has in the rows of a whole session or repository, which need cite no fact."""

    @property
    def resent(self) -> pl.DataFrame:
        calls = self.withheld.filter(pl.col("lines").is_null())
        return calls.select(fact_table=pl.lit("inference_calls"), fact_id=CALL).cast(FACT)

    def under(self, snapshot: Snapshot | None) -> "Trace":
        """Sediment 0.6.1 hides a call and nothing more."""
        return Trace(self.facts, names=self.names) if snapshot and snapshot.policy.upstream else self

    def places(self, rows: pl.DataFrame | pl.LazyFrame) -> pl.Series:
        """Those of the rows that hold or cite one of the facts."""
        cited = citing(rows, pl.concat([self.facts, self.resent]) if has_conversations(rows) else self.facts)
        columns = [key for key, values in self.names.items() if values and rows.collect_schema().get(key) == pl.String]
        named = (rows.lazy().select(pl.col(key).is_in(self.names[key]).arg_true()).collect()[key] for key in columns)
        return pl.concat([cited, quoting(rows, self.withheld["lines"].explode().drop_nulls()), *named]).unique()

    def read_by(self, store: Store, snapshot: Snapshot | None) -> str | None:
        """One of the facts, if a build read it, or can no longer show that it did not."""
        if self.facts.is_empty():
            return None
        return self.under(snapshot).read_in(then) if (then := store.facts_of(snapshot)) else " ".join(self.facts.row(0))

    def read_in(self, then: Facts) -> str | None:
        """One of the facts, if it or a call that resends it was visible then."""
        for (table,), named in pl.concat([self.facts, self.resent]).group_by("fact_table", maintain_order=True):
            for fact_id in then.visible_among(table, named["fact_id"])[:1]:
                return f"{table} {fact_id}"
        return None


def trace_of(facts: Facts, wanted: pl.DataFrame) -> Trace:
    """`wanted` has a `fact_table` and a `fact_id`, and need not be quarantined."""
    wanted = facts.with_twins(wanted)
    if (calls := wanted.filter(fact_table="inference_calls")["fact_id"]).is_empty():
        return Trace(wanted)
    origins = facts.visible("session_origins").collect()
    return Trace(wanted, withheld_calls(recorded_calls(facts, calls), origins, StoredMessages(facts), False).rows)


def erased_trace(reach: Reach) -> Trace:
    facts = [(table, key) for table, ids in reach.facts.items() if table in FACTS for key in ids]
    return Trace(pl.DataFrame(facts, FACT, orient="row"), names={"session_id": {*reach.touched}})


def hidden_since(now: Facts, revision: int) -> Trace:
    """What is quarantined now, and was not at that revision."""
    then, names = now.hidden_at(revision), now.hidden_at(now.revision).names
    trace = trace_of(now, now.quarantined.join(then.facts, on=list(FACT), how="anti"))
    return trace._replace(names={key: values - then.names.get(key, set()) for key, values in names.items()})
