"""The `sediment` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from sediment_assets.cli import (
    browse,
    builds,
    bundle,
    demo,
    erase,
    exports,
    facts,
    github,
    imports,
    memory,
    operations,
    quarantine,
    reports,
    rewards,
    sync,
    tasks,
    verify,
    why,
)
from sediment_assets.cli.console import explained, logging_to_stderr

app = typer.Typer(
    help="Turn what coding agents wrote, and what became of it, into training sets in Delta tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (
    demo,
    imports,
    verify,
    tasks,
    facts,
    github,
    builds,
    why,
    browse,
    bundle,
    rewards,
    memory,
    quarantine,
    erase,
    operations,
):
    app.add_typer(group.app)
app.add_typer(sync.app, name="sync")
app.add_typer(exports.app, name="export")
app.add_typer(reports.app, name="report")


def main(args: list[str] | None = None) -> None:
    gc.set_threshold(200_000)  # batches hold many small rows and no cycles, so frequent collection only costs time
    sys.setswitchinterval(0.001)  # a thread that comes back from Polars or git would wait 5 ms for its turn
    atexit.register(gc.freeze)  # nor is there a point in collecting on the way out
    with explained(), logging_to_stderr():
        app(sys.argv[1:] if args is None else args, prog_name="sediment")
