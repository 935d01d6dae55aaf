"""What shows that some facts are in a table: their ids and, for calls, their words wherever those were sent again."""

from typing import NamedTuple

import polars as pl

from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Facts
from sediment_assets.engine.quarantine.citations import FACT, citing
from sediment_assets.engine.quarantine.quotes import quoting
from sediment_assets.engine.quarantine.withheld import WITHHELD, withheld_calls
from sediment_assets.facts.catalog import FACTS
from sediment_assets.frames import CALL

_CONVERSATIONS = {"prompt", "messages", "turns", "response", "segments", "input_messages"}


class Trace(NamedTuple):
    facts: pl.DataFrame
    """Their `fact_table` and `fact_id`."""
    withheld: pl.DataFrame = WITHHELD.to_frame()
    """What `withheld_calls` gives if they are quarantined."""

    @property
    def resent(self) -> pl.DataFrame:
        calls = self.withheld.filter(pl.col("lines").is_null())
        return calls.select(fact_table=pl.lit("inference_calls"), fact_id=CALL).cast(FACT)

    def under(self, snapshot: Snapshot | None) -> "Trace":
        """Sediment 0.6.1 hides a call and nothing more."""
        return Trace(self.facts) if snapshot and snapshot.policy.upstream else self

    def places(self, rows: pl.DataFrame | pl.LazyFrame) -> pl.Series:
        """Those of the rows that hold or cite one of the facts."""
        has_conversations = not _CONVERSATIONS.isdisjoint(rows.collect_schema())
        cited = citing(rows, pl.concat([self.facts, self.resent]) if has_conversations else self.facts)
        return pl.concat([cited, quoting(rows, self.withheld["lines"].explode().drop_nulls())]).unique()

    def read_in(self, then: Facts) -> str | None:
        """One of the facts, if it or a call that resends it was visible then."""
        for (table,), named in pl.concat([self.facts, self.resent]).group_by("fact_table", maintain_order=True):
            ids = pl.col(FACTS[table].id_field)
            for fact_id in (
                then.visible(table).filter(ids.is_in(named["fact_id"].implode())).select(ids).collect()[:1, 0]
            ):
                return f"{table} {fact_id}"
        return None


def trace_of(facts: Facts, wanted: pl.DataFrame) -> Trace:
    """`wanted` has a `fact_table` and a `fact_id`, and need not be quarantined."""
    wanted = facts.with_twins(wanted)
    if (calls := wanted.filter(fact_table="inference_calls")["fact_id"]).is_empty():
        return Trace(wanted)
    origins = facts.visible("session_origins").collect()
    return Trace(wanted, withheld_calls(facts.recorded_calls(calls), origins, StoredMessages(facts), False).rows)


def hidden_since(now: Facts, revision: int) -> Trace:
    """What is quarantined now, and was not at that revision."""
    return trace_of(now, now.quarantined.join(now.hidden_at(revision), on=list(FACT), how="anti"))
