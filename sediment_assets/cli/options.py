"""Options that several commands share, and the objects behind them."""

from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from sediment_assets.contracts.builds import BuildRecord
    from sediment_assets.pipeline.build import Build
    from sediment_assets.pipeline.store import Store

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
PolicyName = Annotated[
    str | None,
    typer.Option("--policy", metavar="P", help="A TOML file, thorough or sediment-0.6.1. Default: the active one."),
]


def open_store(if_absent: Literal["fail", "create", "stand_in"] = "fail") -> "Store":
    """Only a command that brings something into a lakehouse creates one, so that a mistyped path is noticed."""
    from sediment_assets.pipeline.opening import existing_store, store_or_stand_in
    from sediment_assets.pipeline.store import Store
    from sediment_resources.settings import Settings

    if if_absent == "create":
        return Store()
    return existing_store(Settings()) if if_absent == "fail" else store_or_stand_in(Settings())


def parse_time(text: str) -> datetime:
    from pydantic import TypeAdapter, ValidationError

    from sediment_assets.contracts.scalars import Time

    try:
        return TypeAdapter(Time).validate_python(text)
    except ValidationError:
        raise typer.BadParameter(f"{text!r} is not a time with an offset, such as 2026-01-31T09:00:00Z") from None


def built(store: "Store", policy_name: str | None, *, refresh: bool = False) -> tuple["Build", "BuildRecord"]:
    """The policy's build, which is made if it is missing or out of date. Only then is Dagster loaded."""
    from sediment_assets.pipeline.build import Build
    from sediment_assets.pipeline.ledger import latest_build
    from sediment_assets.pipeline.policies import find_policy
    from sediment_assets.pipeline.publish import finished_build, publish_current
    from sediment_assets.pipeline.snapshots import take_snapshot

    snapshot = take_snapshot(store, find_policy(store, policy_name), refresh=refresh)
    if record := finished_build(store, snapshot):
        publish_current(store, record)
        return Build(store, snapshot), record
    if not refresh:
        return built(store, policy_name, refresh=True)
    from sediment_assets.pipeline.ahead import working_ahead

    build = Build(store, snapshot)
    with nullcontext() if store.settings.celery_broker else working_ahead(build):
        from sediment_assets.defs.instance import run_build

        run_build(store, snapshot)
    record = latest_build(store, build_id=snapshot.build_id)
    assert record
    return build, record
