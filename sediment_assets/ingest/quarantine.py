"""Hide facts from every derivation, or show them again."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

import polars as pl
from pydantic import ValidationError

from sediment_assets.engine.lakehouse.store import Facts, Store
from sediment_assets.engine.publishing.withdrawal import withdraw_hidden
from sediment_assets.engine.quarantine.citations import FACT
from sediment_assets.errors import InputError, describe
from sediment_assets.facts.catalog import FACTS, GROUPS, QuarantineRecord
from sediment_assets.facts.records import Line, Record
from sediment_assets.ingest.intake import Intake

Action = Literal["quarantine", "release"]


class Recorded(NamedTuple):
    revision: int
    withdrawn: dict[str, int]
    """The rows that left each table of `current/`."""


def _named(table: str, fact_ids: list[str]) -> pl.DataFrame:
    return pl.DataFrame({"fact_table": table, "fact_id": fact_ids}, FACT)


def _spelled(table: str, fact_id: str) -> str:
    """So that a release in another letter case finds its quarantine."""
    return fact_id.strip().lower() if table in ("user", "repository") else fact_id.strip()


def _refuse_unknown(facts: Facts, table: str, fact_ids: list[str]) -> None:
    if table in GROUPS:
        unknown = [key for key in fact_ids if facts.named_by(_named(table, [key])).facts.is_empty()]
    else:
        stored = facts.find(table, id_field := FACTS[table].id_field, pl.Series(fact_ids))
        known = stored.select(fact_id=id_field).collect()
        unknown = _named(table, fact_ids).join(known, on="fact_id", how="anti")["fact_id"].to_list()
    for key in unknown:
        fault = f"no fact is of the {table} {key}" if table in GROUPS else f"{table} holds no fact {key}"
        raise InputError(f"{fault}; check the id, or quarantine it ahead of its arrival with --ahead")


def _to_release(facts: Facts, table: str, fact_ids: list[str]) -> list[str]:
    """A call that two sources recorded is released under whichever id it was quarantined."""
    named, orders = _named(table, fact_ids), facts.orders_at(facts.revision)
    for key in named.join(facts.with_twins(orders), on=list(FACT), how="anti")["fact_id"]:
        fault = "is not quarantined" + (" by itself, but with its group" if key in facts.hidden(table) else "")
        raise InputError(f"{table} {key} {fault}; `sediment quarantine-log` lists what is")
    return facts.with_twins(named).join(orders, on=list(FACT))["fact_id"].sort().to_list()


def record_action(
    store: Store, action: Action, table: str, fact_ids: Iterable[str], reason: str, *, ahead: bool = False
) -> Recorded:
    """Append a record for each fact or group, in one commit, or none if an id is wrong. `current/` obeys at once."""
    if store.org_id is None:  # a record would fix the organisation, and turn the first real facts away
        raise InputError(f"{store.objects.root} holds no facts yet; ingest some first, or set SEDIMENT_ORG_ID")
    if not (fact_ids := [_spelled(table, fact_id) for fact_id in fact_ids]):
        raise InputError("fact_ids is empty; list the facts' ids")
    if action == "release":
        fact_ids = _to_release(store.facts(), table, fact_ids)
    elif not ahead:
        _refuse_unknown(store.facts(), table, fact_ids)
    common = {"org_id": store.org_id, "fact_table": table, "action": action, "reason": reason}
    try:
        records = [QuarantineRecord(quarantine_id=str(uuid.uuid4()), fact_id=key, **common) for key in fact_ids]
    except ValidationError as error:
        raise InputError(describe(error)) from None
    intake = Intake(store, batch_bytes=None)
    intake.add("the command line", (Record("quarantine_records", vars(record), Line(1, b"")) for record in records))
    intake.flush()
    return Recorded(store.facts().revision, withdraw_hidden(store))


def matching_calls(
    store: Store, session_id: str | None, provider: str | None, between: tuple[datetime, datetime] | None
) -> list[str]:
    """The stored calls, hidden ones too, that pass every filter that is given."""
    calls = store.table("inference_calls").scan()
    if session_id is not None:
        calls = calls.filter(session_id=session_id.strip())
    if provider:
        calls = calls.filter(gateway_provider=provider)
    if between:
        if between[0] > between[1]:
            raise InputError("--between needs the earlier time first")
        calls = calls.filter(pl.col("observed_at").is_between(*between))
    if not (found := calls.select("inference_call_id").collect().to_series().sort().to_list()):
        raise InputError("no call passes these filters; `sediment show inference_calls` lists the calls")
    return found
