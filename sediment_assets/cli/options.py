"""Options that several commands share, and the objects behind them."""

import logging
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build
    from sediment_assets.engine.generations import BuildRecord
    from sediment_assets.engine.lakehouse.store import Store

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Where = Annotated[
    str | None, typer.Option(metavar="SQL", help='Only the rows that meet this condition, such as "reward > 0".')
]
PolicyName = Annotated[
    str | None,
    typer.Option("--policy", metavar="P", help="A TOML file, thorough or sediment-0.6.1. Default: the active one."),
]


def open_store(if_absent: Literal["fail", "create", "stand_in"] = "fail") -> "Store":
    """Only a command that brings something into a lakehouse creates one, so that a mistyped path is noticed."""
    from sediment_assets.engine.lakehouse.opening import existing_store, store_or_stand_in
    from sediment_assets.engine.lakehouse.store import Store
    from sediment_resources.settings import Settings

    if if_absent == "create":
        return Store()
    return existing_store(Settings()) if if_absent == "fail" else store_or_stand_in(Settings())


def parse_time(text: str) -> datetime:
    from pydantic import TypeAdapter, ValidationError

    from sediment_assets.shapes.scalars import Time

    try:
        return TypeAdapter(Time).validate_python(text)
    except ValidationError:
        raise typer.BadParameter(f"{text!r} is not a time with an offset, such as 2026-01-31T09:00:00Z") from None


def built(
    store: "Store",
    policy_name: str | None,
    *,
    refresh: bool = False,
    on_loss: Literal["fail", "warn", "accept"] = "fail",
) -> tuple["Build", "BuildRecord"]:
    """The policy's build, which is made if it is missing or out of date. Only then is Dagster loaded.

    `on_loss` says what to do if the build has lost too many rows to replace `current/`.
    """
    from sediment_assets.engine.build import Build
    from sediment_assets.engine.lakehouse.policies import find_policy
    from sediment_assets.engine.publishing.builds import latest_build
    from sediment_assets.engine.publishing.current import HeldBack, publish_current
    from sediment_assets.engine.publishing.publish import finished_build
    from sediment_assets.engine.snapshots import take_snapshot
    from sediment_resources.errors import ResourceError

    snapshot = take_snapshot(store, find_policy(store, policy_name), refresh=refresh)
    build = Build(store, snapshot)
    if not (record := finished_build(store, snapshot)):
        if not refresh:
            return built(store, policy_name, refresh=True, on_loss=on_loss)
        from sediment_assets.defs.instance import run_build

        try:
            run_build(store, snapshot)
        except (HeldBack, ResourceError):  # a worker's error comes as the second
            if not finished_build(store, snapshot):
                raise
        record = latest_build(store, build_id=snapshot.build_id)
        assert record
    try:
        publish_current(store, record, accept_loss=on_loss == "accept")
    except HeldBack as error:
        if on_loss == "fail":
            raise
        logging.getLogger("sediment").warning("%s", error)
    return build, record
