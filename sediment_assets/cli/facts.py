"""Commands that store facts and count them."""

from typing import TYPE_CHECKING, Annotated

import typer

from sediment_assets.cli.console import counted, print_json, print_table
from sediment_assets.cli.options import Json, open_store

if TYPE_CHECKING:
    from sediment_assets.ingest.intake import Summary

app = typer.Typer()


def print_summary(summary: "Summary") -> None:
    print(f"files: {counted(summary.files)}")
    if tables := list(summary.stored + summary.redelivered):
        print_table(
            ["table", "stored", "redelivered"], ((t, summary.stored[t], summary.redelivered[t]) for t in tables)
        )
    if summary.ignored:
        print(f"passed over: {counted(summary.ignored)}")
    if summary.rejected:
        print(f"rejected: {counted(summary.rejected)} (see `sediment show rejects`)")


@app.command()
def ingest(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, s3:// prefixes, or Sediment's postgresql:// URL."),
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Fail if any record is rejected.")] = False,
    as_json: Json = False,
) -> None:
    """Store the facts in files, or in a Sediment database. Bad records go to `rejects`, and the others land."""
    from sediment_assets.errors import InputError
    from sediment_assets.ingest import files
    from sediment_assets.sources import dumps
    from sediment_assets.sources.formats import UNKNOWN_FORMAT
    from sediment_assets.sources.table_rows import REMEDY

    summary = files.ingest(store := open_store("create"), paths)
    if summary.stored["quarantine_records"] and any(map(store.objects.keys, ("builds", "current"))):
        from sediment_assets.engine.publishing.withdrawal import withdraw_hidden

        withdraw_hidden(store)
    print_json(vars(summary)) if as_json else print_summary(summary)
    landed = summary.stored or summary.redelivered
    if dumps.REASON in summary.rejected:
        raise InputError(f"a dump of tables was not read whole (see `sediment show rejects`); {REMEDY}")
    if summary.rejected and (strict or not landed):
        raise InputError(f"records were rejected ({counted(summary.rejected)}); see `sediment show rejects`")
    if not landed and list(summary.files) == ["of unknown format"]:
        raise InputError(f"no file was read: {UNKNOWN_FORMAT}")


@app.command()
def facts(as_json: Json = False) -> None:
    """Count the facts of each table, without the quarantined ones."""
    counts = open_store().facts().counts()
    print_json(counts) if as_json else print_table(["table", "rows"], counts.items())
