"""What the export commands do when they are given a consumer profile."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sediment_assets.cli.console import counted, print_json, printable

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build

Profile = Annotated[str | None, typer.Option(metavar="NAME", help="A consumer's format, such as parquet-v1.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="What a profile's harness must be told, as JSON.")]
Tokenizer = Annotated[
    str | None, typer.Option(metavar="NAME", help="Count a profile's tokens with this Hugging Face model or folder.")
]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", min=1, help="Drop a row's oldest turns until it fits.")]
ReasoningKey = Annotated[str, typer.Option(metavar="KEY", help="Where the chat template looks for reasoning.")]
DeveloperAsSystem = Annotated[bool, typer.Option("--developer-as-system", help="For templates without that role.")]


def export_profile(
    source: Callable[[], "Build"],
    table: str,
    profile: str | None,
    out: Path,
    as_json: bool,
    *,
    config: Path | None = None,
    tokenizer: str | None = None,
    max_tokens: int | None = None,
    reasoning_key: str = "reasoning_content",
    developer_as_system: bool = False,
) -> None:
    from sediment_assets.engine.catalog import TABLES
    from sediment_assets.errors import InputError
    from sediment_assets.export.profiles.files import budget_of, profiles_for, read_config, tools_of, write_profile
    from sediment_assets.export.profiles.preparation import Preparation, chats_of
    from sediment_assets.shapes.kinds import schema_of

    if profile not in (suitable := profiles_for(table)):
        raise typer.BadParameter(f"for {table}, --profile must be one of {', '.join(suitable)}")
    if tokenizer and not chats_of(schema_of(TABLES[table].shape)):
        raise typer.BadParameter(f"{table} holds no chat messages, so it takes no tokenizer")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; a profile needs a new folder")
    settings, budget, build = read_config(config), budget_of(tokenizer, max_tokens), source()
    preparation = Preparation(tools_of(build.store, build.snapshot), budget, reasoning_key, developer_as_system)
    report = write_profile(build, table, str(profile), out, preparation, settings)
    if as_json:
        print_json(report)
        return
    diagnostics = report["diagnostics"]
    print(
        f"wrote {printable(out)} ({counted(diagnostics['rows_by_split'])})"
        if report["rows"]
        else "no rows, so no folder"
    )
    if "tokens" in diagnostics:
        print(f"tokens: {counted(diagnostics['tokens'])}; rows shortened: {diagnostics['rows_shortened']}")
    print(f"skipped by the recipe: {counted(report['canonical_skipped'])}")
    print(f"skipped by the profile: {counted(report['skipped'])}")
