"""The command that writes a bundle."""

import json
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sediment_assets.cli.console import counted, print_json, print_table, printable
from sediment_assets.cli.options import Json, PolicyName, built, open_store, parse_time

app = typer.Typer()
SAMPLED = {
    "attributed_completions": ["inference_call_id", "repo", "commit_sha", "file_path", "similarity_score", "split"],
    "rollouts": ["session_id", "segments", "commits", "terminal_outcomes", "attribution_source", "split"],
}


class _WithUserLists(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Read `--users A B` as `--users A --users B`."""
        spread: list[str] = []
        for arg in args:
            listing = spread[-2:-1] == ["--users"] or (bool(spread) and spread[-1].startswith("--users="))
            spread += ["--users", arg] if listing and not arg.startswith("-") else [arg]
        return super().parse_args(ctx, spread)


def _sample(location: str, table: str, count: int) -> list[dict[str, Any]]:
    from sediment_resources.objects import objects_at

    with objects_at(location).open(f"{table}.jsonl") as lines:
        return [json.loads(json.loads(line)["record_json"]) for line in islice(lines, count)]


@app.command(cls=_WithUserLists)
def derive(
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder or s3:// prefix.")],
    policy: PolicyName = None,
    since: Annotated[
        datetime | None, typer.Option(parser=parse_time, metavar="T", help="Only calls from this time on.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(parser=parse_time, metavar="T", help="Only calls before this time.")
    ] = None,
    users: Annotated[list[str] | None, typer.Option(metavar="U...", help="Only these users' calls.")] = None,
    sample: Annotated[int, typer.Option(min=0, metavar="N", help="Also print the first N derived rows.")] = 0,
    as_json: Json = False,
) -> None:
    """Write a bundle: derived rows and their evidence, from which exports can be made elsewhere."""
    from pydantic import ValidationError

    from sediment_assets.errors import describe
    from sediment_assets.export.bundle.encoding import manifest_document
    from sediment_assets.export.bundle.files import check_destination, write_bundle
    from sediment_assets.export.bundle.shapes import Scope

    try:
        scope = Scope(since=since, until=until, users=users)
    except ValidationError as error:
        raise typer.BadParameter(describe(error)) from None
    check_destination(out)
    build, _ = built(open_store(), policy)
    manifest = write_bundle(build, out, scope)
    samples = {table: _sample(out, table, sample) for table in SAMPLED if sample}
    if as_json:
        # A record may hold NaN, which strict JSON cannot.
        shown = json.loads(json.dumps(samples), parse_constant=str)
        print_json({"path": out, "build_id": build.snapshot.build_id, **manifest_document(manifest), "sample": shown})
        return
    print(f"wrote {printable(out)}")
    print_table(["table", "rows"], manifest.counts.items())
    for name in ("excluded", "fragmented", "skipped"):
        print(f"{name}: {counted(getattr(manifest, name))}")
    for table, records in samples.items():
        cells = ([record[name] for name in SAMPLED[table]] for record in records)
        print_table(SAMPLED[table], ([len(c) if isinstance(c, list) else c for c in row] for row in cells), table)
