"""The options with which every export takes a consumer's profile and a budget of tokens, and what they do."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli.console import counted, print_json, printable

if TYPE_CHECKING:
    from sediment_assets.cli.exporting import Export


@dataclass(frozen=True)
class Form:
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="A consumer's format, such as tokens-v1 or parquet-v1.")
    ] = None
    consumer_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What a profile's harness must be told, as JSON.")
    ] = None
    tokenizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fit rows to the chat template of this model or folder.")
    ] = None
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Shorten prompts, and cut conversations into windows.")
    ] = None
    reasoning_loss: Annotated[bool, typer.Option(help="Whether reasoning carries loss.")] = True
    reasoning_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Where reasoning goes. Default: where the template looks.")
    ] = None
    developer_as_system: Annotated[
        bool, typer.Option("--developer-as-system", help="For consumers without that role.")
    ] = False

    @property
    def is_given(self) -> bool:
        return self != Form()


def export_profile(export: "Export", table: str, form: Form) -> None:
    from sediment_assets.engine.catalog import TABLES
    from sediment_assets.errors import InputError
    from sediment_assets.export.offered import tools_for
    from sediment_assets.export.profiles.files import (
        PARQUET,
        TOKENISED,
        profiles_for,
        read_config,
        write_profile,
    )
    from sediment_assets.export.profiles.preparation import Preparation, chats_of
    from sediment_assets.shapes.kinds import schema_of

    if (profile := form.profile or PARQUET) not in (suitable := profiles_for(table)):
        raise typer.BadParameter(f"for {table}, --profile must be one of {', '.join(suitable)}")
    if not chats_of(schema := schema_of(TABLES[table].shape)) and form.tokenizer:
        raise typer.BadParameter(f"{table} holds no chat messages, so it takes no tokenizer")
    if profile == TOKENISED and not form.tokenizer:
        raise typer.BadParameter(f"{profile} needs --tokenizer")
    if not form.reasoning_loss and profile.startswith(("openai", "fireworks")):
        raise typer.BadParameter(f"{profile} weighs whole messages, so it does not take --no-reasoning-loss")
    if (out := export.out).exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; a profile needs a new folder")
    config = read_config(form.consumer_config)
    preparation = Preparation.of(
        schema,
        tokenizer=form.tokenizer,
        max_tokens=form.max_tokens,
        reasoning_key=form.reasoning_key,
        developer_as_system=form.developer_as_system,
        reasoning_loss=form.reasoning_loss,
    )
    build = export.chosen(table)
    preparation.offered = tools_for(build)
    report = write_profile(build, table, profile, out, preparation, config)
    export.record(build, {name: file["sha256"] for name, file in report["files"].items()})
    if export.as_json:
        print_json(report)
    else:
        _summarise(report, out)


def _summarise(report: dict[str, Any], out: Path) -> None:
    diagnostics = report["diagnostics"]
    print(
        f"wrote {printable(out)} ({counted(diagnostics['rows_by_split'])})"
        if report["rows"]
        else "no rows, so no folder"
    )
    if "tokens" in diagnostics:
        print(f"tokens: {counted(diagnostics['tokens'])}; rows shortened: {diagnostics['rows_shortened']}")
    if diagnostics.get("reasoning") == "left_out":
        print("reasoning is left out, since the chat template has no place for it")
    print(f"skipped by the recipe: {counted(report['canonical_skipped'])}")
    print(f"skipped by the profile: {counted(report['skipped'])}")
