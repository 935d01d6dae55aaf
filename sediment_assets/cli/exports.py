"""Commands that write training sets as files."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.exporting import Export, exporting
from sediment_assets.cli.profiles import Form, export_profile

if TYPE_CHECKING:
    from sediment_assets.export.choosing import Chosen

app = typer.Typer(help="Write a training set as JSON Lines.", no_args_is_help=True)

RECIPE = typer.Option(help="Which evidence admits a row.")
RLVR_TABLES: dict[str, dict[str, str | None]] = {
    "sediment": {"tasks": "rlvr_tasks", "rollouts": "rlvr_rollouts"},
    "swe-bench": {"tasks": "swe_bench_tasks", "rollouts": None},
    "nemo-gym": {"tasks": None, "rollouts": "nemo_gym_rollouts"},
}
Counters = Mapping[str, Mapping[str, int]]


def _write(export: Export, build: "Chosen", stem: str, files: Mapping[str, Iterable[str]], counters: Counters) -> None:
    from sediment_assets.export.cards import with_card
    from sediment_assets.export.files import hashes_on, replace_export

    card = f"card-{stem}.md"
    written = replace_export(export.out, with_card(files, card, build, list(build.tables), counters))
    export.record(build, hashes_on(export.out / card) or {})
    rows = {name: lines for name, lines in written.items() if name.endswith(".jsonl")}
    if export.as_json:
        print_json({"rows": sum(rows.values()), "files": rows, **counters})
        return
    for name in written:
        print(f"wrote {printable(export.out / name)}" + (f" ({rows[name]} rows)" if name in rows else ""))
    if not written:
        print("no rows, so no file")
    for name, counts in counters.items():
        print(f"{name.replace('_', ' ')}: {counted(counts)}")


def _export(export: Export, form: Form, table: str, stem: str) -> None:
    """The table's own lines, or a profile."""
    from sediment_assets.export.files import table_files
    from sediment_assets.export.upstream_counters import pair_counters
    from sediment_assets.frames import tally

    if form.is_given:
        export_profile(export, table, form)
        return
    build = export.chosen(table)
    counters = {"pair_skipped": pair_counters(build)} if table == "recovery" else {}
    counters["skipped"] = tally(build.skips(table))
    _write(export, build, stem, table_files(build, {stem: table}), counters)
    if table == "sft_shipped" and build.whole.rows(table).is_empty() and not counters["skipped"]:
        logging.getLogger("sediment").warning("sft_shipped needs a policy that follows edits, such as thorough")


@app.command()
@exporting
def sft(
    export: Export,
    form: Form,
    recipe: Annotated[Literal["sft_curated", "sft_verified", "sft_shipped", "sft_repairs"], RECIPE] = "sft_curated",
) -> None:
    """Responses to imitate."""
    _export(export, form, recipe, "sft")


@app.command()
@exporting
def diff_sft(
    export: Export, form: Form, recipe: Annotated[Literal["sft_curated", "sft_verified"], RECIPE] = "sft_curated"
) -> None:
    """Committed patches to imitate."""
    _export(export, form, f"diff_{recipe}", "diff_sft")


@app.command()
@exporting
def dpo(
    export: Export,
    form: Form,
    recipe: Annotated[Literal["dpo_human", "dpo_outcome", "dpo_retry"], RECIPE] = "dpo_human",
) -> None:
    """Pairs of a better and a worse response."""
    _export(export, form, recipe, "dpo")


@app.command()
@exporting
def kto(export: Export, form: Form) -> None:
    """Responses that are desirable or not, without a rival."""
    _export(export, form, "kto", "kto")


@app.command()
@exporting
def turns(export: Export, form: Form) -> None:
    """Conversations with the turns to imitate marked; with a tokenizer, as windows."""
    _export(export, form, "sft_turns", "turns")


@app.command()
@exporting
def trajectories(export: Export, form: Form) -> None:
    """Whole conversations of successful sessions, to imitate."""
    _export(export, form, "sft_trajectories", "trajectories")


@app.command()
@exporting
def recovery(export: Export, form: Form, recipe: Annotated[Literal["recovery_ci"], RECIPE] = "recovery_ci") -> None:
    """Diffs that turned CI from red to green."""
    _export(export, form, "recovery", "recovery")


@app.command()
@exporting
def rlvr(
    export: Export,
    form: Form,
    target: Annotated[Literal["sediment", "swe-bench", "nemo-gym"], typer.Option(help="Whose field names to use.")],
) -> None:
    """Tasks and trajectories, rewarded by CI."""
    from sediment_assets.export.environment import environment_lines
    from sediment_assets.export.files import holds_out, table_files
    from sediment_assets.frames import tally
    from sediment_resources.frameworks import Frameworks

    stems = RLVR_TABLES[target]
    tables = list(filter(None, stems.values()))
    if form.is_given:
        export_profile(export, tables[0], form)
        return
    build, environment = export.chosen(*tables), []
    if target == "sediment":
        environment = environment_lines(build.rows("rlvr_tasks"), Frameworks().model_dump(), split=holds_out(build))
    counters = {f"{stem[:-1]}_skipped": tally(build.skips(table)) if table else {} for stem, table in stems.items()}
    _write(export, build, "rlvr", table_files(build, stems) | {"environment.yaml": environment}, counters)


@app.command()
@exporting
def atif(export: Export) -> None:
    """Every conversation, as a trajectory in Harbor's ATIF."""
    from sediment_assets.export.atif import TABLE, atif_files
    from sediment_assets.export.files import write_folder
    from sediment_assets.frames import tally

    build, sides = export.chosen(TABLE), Counter[str]()
    skipped = Counter(tally(build.skips(TABLE)))
    export.record(build, write_folder(export.out, atif_files(build, sides, skipped)))
    if export.as_json:
        print_json({"rows": sides.total(), "rows_by_split": sides, "skipped": skipped})
    else:
        print(f"wrote {printable(export.out)} ({counted(sides)})" if sides else "no conversations, so no folder")
        print(f"skipped: {counted(skipped)}")


@app.command()
@exporting
def table(
    export: Export,
    form: Form,
    name: Annotated[str, typer.Argument(metavar="TABLE", help="A training table, or one of your own.")],
) -> None:
    """A table in a consumer's format, with tool definitions and token lengths."""
    export_profile(export, name, form)
