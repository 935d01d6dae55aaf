"""Commands that keep builds, and drop what is no longer needed."""

from datetime import timedelta
from typing import Annotated

import typer

from sediment_assets.cli import policies
from sediment_assets.cli.console import counted, print_json, print_table
from sediment_assets.cli.options import Json, open_store
from sediment_assets.cli.policies import BUILD_HELP, named_build

app = typer.Typer()
app.add_typer(policies.app)
app.add_typer(policies.policy_app, name="policy")


@app.command()
def builds(
    everything: Annotated[bool, typer.Option("--all", help="Also those that have been dropped.")] = False,
    as_json: Json = False,
) -> None:
    """List the builds whose tables can still be read, oldest first, and what has become of each."""
    import polars as pl

    from sediment_assets.engine.publishing.builds import builds_table
    from sediment_assets.engine.publishing.standing import mark_all

    mark_all(store := open_store())
    listed = ~pl.col("dropped") | (pl.col("pinned") & pl.col("erased").is_not_null()) | everything
    rows = builds_table(store).scan().filter(listed).sort("sequence").collect()
    time, marks = pl.col("built_at").dt.strftime("%FT%TZ"), ["current", "pinned", "dropped", "quarantined"]
    rows = rows.select("build_id", "generation", time, *marks, "note", "erased")
    print_json(rows.to_dicts()) if as_json else print_table(rows.columns, rows.iter_rows())


@app.command()
def pin(
    build: Annotated[str | None, typer.Argument(help=f"{BUILD_HELP} Without it, the active policy.")] = None,
    note: Annotated[str, typer.Option(help="Why, such as the model that was trained on it.")] = "",
) -> None:
    """Keep a build's tables, at their versions, from `gc`."""
    from sediment_assets.engine.publishing import pins

    store = open_store()
    record, _ = named_build(store, build)
    pins.pin(store, record, note)
    print(f"pinned build {record.build_id} of {record.generation}")


@app.command()
def unpin(build: Annotated[str, typer.Argument(help="A build id, or a generation.")]) -> None:
    """Let `gc` drop a build once it is superseded."""
    from sediment_assets.engine.publishing import pins

    print(f"unpinned {', '.join(pins.unpin(open_store(), build))}")


@app.command()
def gc(
    apply: Annotated[bool, typer.Option("--apply", help="Delete and compact. Without it, only list.")] = False,
    margin_hours: Annotated[
        float, typer.Option(min=0, max=1e6, help="Spare what was in use this recently. Exceed your longest run.")
    ] = 24,
    as_json: Json = False,
) -> None:
    """Drop superseded builds and leftovers, and merge small files. Every fact and every pinned build stays."""
    from sediment_assets.engine.publishing.gc import collect

    garbage = collect(open_store(), timedelta(hours=margin_hours), apply=apply)
    sizes = {why: {"files": len(files), "bytes": sum(f.size for f in files)} for why, files in garbage.files.items()}
    if as_json:
        print_json({"applied": apply} | garbage._asdict() | {"files": sizes})
        return
    verb = "dropped" if apply else "to drop"
    print_table([verb, "files", "bytes"], ((why, *size.values()) for why, size in sizes.items()))
    print(f"generations {verb}: {', '.join(garbage.generations) or 'none'}")
    print(f"builds {verb}: {', '.join(garbage.builds) or 'none'}")
    print(f"small files {'merged' if apply else 'to merge'}: {counted(garbage.compacted)}")
    if not apply:
        print("nothing was changed (add --apply)")
