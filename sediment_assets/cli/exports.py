"""Commands that write training sets as files."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sediment_assets.cli.console import counted, print_json
from sediment_assets.cli.options import Json, Out, PolicyName, built, open_store

app = typer.Typer(help="Write a training set as JSON Lines.", no_args_is_help=True)

RECIPE = typer.Option(help="Which evidence admits a row.")


def _export(table: str, stem: str, out: Path, policy: str | None, as_json: bool) -> None:
    from sediment_assets.derive.frames import tally
    from sediment_assets.pipeline.files import replace_files, split_files
    from sediment_assets.pipeline.publish import renderer

    build, _ = built(open_store(), policy)
    rows, split = build.rows(table), build.snapshot.policy.split.eval_fraction > 0
    files = replace_files(out, split_files(stem, rows, renderer(build, table), split=split))
    summary = {"rows": rows.height, "files": files, "skipped": tally(build.skips(table))}
    print_json(summary) if as_json else print(counted(files))


@app.command()
def sft(
    out: Out,
    recipe: Annotated[Literal["sft_curated", "sft_verified"], RECIPE] = "sft_curated",
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Responses to imitate."""
    _export(recipe, "sft", out, policy, as_json)


@app.command()
def diff_sft(
    out: Out,
    recipe: Annotated[Literal["sft_curated", "sft_verified"], RECIPE] = "sft_curated",
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Committed patches to imitate."""
    _export(f"diff_{recipe}", "diff_sft", out, policy, as_json)
