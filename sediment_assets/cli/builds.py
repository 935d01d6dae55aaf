"""Commands that build a generation and look at it."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli import deployment
from sediment_assets.cli.browse import print_reading
from sediment_assets.cli.console import print_json, print_table
from sediment_assets.cli.options import Json, PolicyName, Where, built, open_store

if TYPE_CHECKING:
    from sediment_assets.engine.generations import BuildRecord
    from sediment_assets.engine.lakehouse.store import Store

app = typer.Typer()
app.add_typer(deployment.app)
SHOWN_ROWS, SHOWN_CHARACTERS = 5, 160


def _holdout_cut(store: "Store", record: "BuildRecord") -> str | None:
    from sediment_assets.engine.publishing.files import generation_table

    [splits] = (table for table in record.tables if table.name == "session_splits")
    rows = generation_table(store, record.generation, splits.name).scan(splits.version).select("cut").drop_nulls()
    return next((cut.isoformat() for cut in rows.head(1).collect()["cut"]), None)


def build_summary(store: "Store", record: "BuildRecord") -> dict[str, Any]:
    folder = store.objects.table_uri(f"generations/{record.generation}")
    tables = {t.name: {"uri": f"{folder}/{t.name}", "version": t.version, "rows": t.rows} for t in record.tables}
    cut = _holdout_cut(store, record)
    return {"generation": record.generation, "build_id": record.build_id, "holdout_cut": cut, "tables": tables}


def print_build(store: "Store", record: "BuildRecord") -> None:
    print(f"build {record.build_id} is in {store.objects.uri(f'generations/{record.generation}')}")
    print_table(["table", "rows"], ((table.name, table.rows) for table in record.tables))
    if cut := _holdout_cut(store, record):
        print(f"sessions from {cut} on are held out")


@app.command()
def build(
    policy: PolicyName = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Replace current/ even if a table has lost most of its rows.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Refresh the mirrors and materialise every asset."""
    store = open_store("create")
    _, record = built(store, policy, refresh=True, on_loss="accept" if accept_loss else "fail")
    print_json(build_summary(store, record)) if as_json else print_build(store, record)


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}... ({len(text)} characters)"


@app.command()
def show(
    table: Annotated[str, typer.Argument(help="A table that `sediment facts` or `sediment build` lists.")],
    policy: PolicyName = None,
    where: Where = None,
    limit: Annotated[int | None, typer.Option(min=0, help=f"Default: {SHOWN_ROWS} rows, or all with --json.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print whole rows, one JSON object a line.")] = False,
    as_text: Annotated[
        bool, typer.Option("--text", help="Print whole conversations to be read, with their trained turns marked.")
    ] = False,
) -> None:
    """Print a table's rows."""
    from sediment_assets.explain.show import SHOWN_TABLES, table_lines

    if as_json and as_text:
        raise typer.BadParameter("give --json or --text, not both")
    if table not in SHOWN_TABLES:
        raise typer.BadParameter(f"{table!r} is not one of {', '.join(SHOWN_TABLES)}")
    store = open_store()
    limit = SHOWN_ROWS if limit is None and not as_json else limit
    total, lines = table_lines(store, table, lambda: built(store, policy, on_loss="warn")[0], limit, where)
    if as_json:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        return
    for number, line in enumerate(lines, 1):
        row = json.loads(line)
        if as_text:
            print_reading(f"{table}, row {number}", row)
            continue
        fields = {name: value for name, value in row.items() if name != "metadata"} | row.get("metadata", {})
        print_table([f"row {number}", ""], ((name, _brief(value)) for name, value in fields.items()))
        print()
    print(f"{table} has {total} rows" + " that meet the condition" * (where is not None))
