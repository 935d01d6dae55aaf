"""Commands that start Dagster and its workers, and check their set-up."""

import os
import sys
from typing import Annotated

import typer

from sediment_assets.cli.console import print_json, printable
from sediment_assets.cli.options import Json, open_store

app = typer.Typer()


def _become(*command: str, **env: str) -> None:
    os.execve(sys.executable, [sys.executable, "-m", *command], os.environ | env)


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000) -> None:
    """Start the Dagster UI and its daemon, on this machine alone."""
    from sediment_assets.defs.instance import dagster_home, open_instance

    store = open_store("create")
    open_instance(store).dispose()
    print(f"starting the Dagster UI at http://127.0.0.1:{port}", file=sys.stderr, flush=True)
    options = ["--host", "127.0.0.1", "--port", str(port), "--module-name", "sediment_assets.definitions"]
    env = {"DAGSTER_HOME": str(dagster_home(store)), "SEDIMENT_LAKEHOUSE": store.objects.root}
    _become("dagster", "dev", *options, **env, PYTHONWARNINGS="ignore:Function `dev_command` is superseded")


@app.command()
def home() -> None:
    """Set up the Dagster instance for Dagster's own commands, and print its folder: their DAGSTER_HOME."""
    from sediment_assets.defs.instance import dagster_home, open_instance

    store = open_store("create")
    open_instance(store).dispose()
    print(dagster_home(store))


@app.command()
def worker(concurrency: Annotated[int, typer.Option(min=1, help="How many steps to run at once.")] = 1) -> None:
    """Start a Celery worker that runs the steps of builds."""
    from sediment_assets.defs.cluster import celery_options
    from sediment_assets.defs.instance import export_postgres_url

    store = open_store("create")
    celery_options(store.settings)
    export_postgres_url(store.settings)
    options = ["--queues", "dagster", "--concurrency", str(concurrency), "--hostname", f"sediment-{os.getpid()}@%h"]
    _become("celery", "--app", "sediment_assets.defs.worker", "worker", *options, SEDIMENT_LAKEHOUSE=store.objects.root)


@app.command()
def test_alert() -> None:
    """Send an alert that says it is a test to SEDIMENT_ALERT_WEBHOOK and SEDIMENT_ALERT_COMMAND."""
    from sediment_assets.errors import InputError
    from sediment_resources.alerts import channels, send
    from sediment_resources.settings import Settings

    if not channels(settings := Settings()):
        raise InputError("there is nowhere to send it; set SEDIMENT_ALERT_WEBHOOK or SEDIMENT_ALERT_COMMAND")
    for channel in channels(settings):
        send(settings, channel, {"a test": "nothing is wrong"})
        print(f"the {channel} took the alert")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check the set-up, and name the remedy for each fault."""
    from sediment_assets.defs.doctor import examine
    from sediment_assets.errors import InputError

    findings = list(examine())
    if as_json:
        print_json([finding._asdict() for finding in findings])
    for part, status, detail, remedy in () if as_json else findings:
        print(f"{status:<8}{part:<12}{printable(detail)}", *[f"\n{'':<19} remedy: {remedy}"] * bool(remedy))
    if failed := [finding for finding in findings if finding.status == "failed"]:
        raise InputError(f"the check of {failed[0].part} failed; {failed[0].remedy}")
