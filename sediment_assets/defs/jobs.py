"""Jobs that write facts. They run where they are launched, since workers need not see the landing folder."""

from typing import Literal

import dagster as dg
from pydantic import Field

from sediment_assets.defs.context import Lakehouse, discreet
from sediment_assets.defs.partitions import list_generations
from sediment_assets.engine.quarantine.lineage import holders
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import FACTS, GROUPS
from sediment_assets.ingest.quarantine import Action, record_action
from sediment_assets.sync.inbox import take_arrivals

CALLS = "inference_calls"


@dg.op(out=dg.Out(dg.Nothing))
@discreet
def read_landing(context: dg.OpExecutionContext, lakehouse: Lakehouse) -> None:
    summary, broken = take_arrivals(lakehouse)
    context.add_output_metadata({name: dict(counts) for name, counts in vars(summary).items()})
    if summary.rejected:
        context.log.warning(f"records were rejected ({dict(summary.rejected)}); see `sediment show rejects`")
    if broken:
        raise InputError(f"the other files have landed, but mend or remove these unreadable ones: {', '.join(broken)}")


@dg.job(executor_def=dg.in_process_executor)
def ingest() -> None:
    """Stores the deliveries of `sediment sync`, and the facts in the landing folder's new and changed files."""
    read_landing()


class Order(dg.Config):
    session_id: str = Field("", description="A session, with all its facts.")
    table: Literal[(*FACTS, *GROUPS)] = Field(CALLS, description="What `fact_ids` are of.")  # type: ignore[valid-type]
    fact_ids: list[str] = Field([], description="The ids of facts, users or repositories.")
    reason: str = Field(description="Why. It is kept in the log.")
    ahead: bool = Field(False, description="Allow quarantining ids that have not arrived yet.")


def _subject(order: Order) -> tuple[str, list[str]]:
    ids = [key.strip() for key in order.fact_ids]
    if not order.session_id.strip():
        if not ids:
            raise InputError("give a session_id, or list the facts' ids in fact_ids")
        return order.table, ids
    if ids or order.table != CALLS:
        raise InputError("give either a session_id, or a table and its fact_ids")
    return "session", [order.session_id.strip()]


def _order_job(action: Action, description: str) -> dg.JobDefinition:
    @dg.op(name=f"record_{action}", out=dg.Out(dg.Nothing))
    @discreet
    def record(context: dg.OpExecutionContext, config: Order, lakehouse: Lakehouse) -> None:
        table, ids = _subject(config)
        revision, withdrawn = record_action(lakehouse, action, table, ids, config.reason, ahead=config.ahead)
        list_generations(context.instance, lakehouse)
        held = holders(lakehouse, table, ids).as_json()
        context.add_output_metadata({"quarantine_revision": revision, "withdrawn": withdrawn, "held_by": held})

    form = {"ops": {record.name: {"config": {"session_id": "", "table": CALLS, "fact_ids": [], "reason": ""}}}}

    @dg.job(name=action, description=description, config=form, executor_def=dg.in_process_executor)
    def order() -> None:
        record()

    return order


quarantine = _order_job("quarantine", "Hides facts from current/ and from every later build. This does not erase them.")
release = _order_job("release", "Shows quarantined facts again.")
