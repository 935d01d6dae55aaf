"""Hide facts from every derivation, or show them again."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import ValidationError

from sediment_assets.contracts.errors import InputError, describe
from sediment_assets.contracts.facts import FACTS, QuarantineRecord
from sediment_assets.pipeline.intake import Intake
from sediment_assets.pipeline.store import Store
from sediment_assets.sources.records import Line, Record

Action = Literal["quarantine", "release"]


def record_action(store: Store, action: Action, table: str, fact_ids: Iterable[str], reason: str) -> int:
    """Append a record for each fact, all in one commit, and return the new revision."""
    if store.org_id is None:  # a record would fix the organisation, and turn the first real facts away
        raise InputError(f"{store.objects.root} holds no facts yet; ingest some first, or set SEDIMENT_ORG_ID")
    common = {"org_id": store.org_id, "fact_table": table, "action": action, "reason": reason}
    try:
        records = [QuarantineRecord(quarantine_id=str(uuid.uuid4()), fact_id=key, **common) for key in fact_ids]
    except ValidationError as error:
        raise InputError(describe(error)) from None
    intake = Intake(store, batch_bytes=None)
    intake.add("the command line", (Record("quarantine_records", vars(record), Line(1, b"")) for record in records))
    intake.flush()
    return store.facts().revision


def is_stored(store: Store, table: str, fact_id: str) -> bool:
    matches = store.table(table).scan().filter(pl.col(FACTS[table].id_field) == fact_id.strip())
    return bool(matches.select(pl.len()).collect().item())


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
    return calls.select("inference_call_id").collect().to_series().sort().to_list()
