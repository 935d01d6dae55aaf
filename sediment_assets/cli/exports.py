"""Commands that write training sets as files."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.options import Json, Out, PolicyName, built, open_store
from sediment_assets.cli.profiles import Form, export_profile, takes_form

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build

app = typer.Typer(help="Write a training set as JSON Lines.", no_args_is_help=True)

RECIPE = typer.Option(help="Which evidence admits a row.")
Bundle = Annotated[str | None, typer.Option("--from", metavar="BUNDLE", help="Read a bundle, not the lakehouse.")]
RLVR_TABLES: dict[str, dict[str, str | None]] = {
    "sediment": {"tasks": "rlvr_tasks", "rollouts": "rlvr_rollouts"},
    "swe-bench": {"tasks": "swe_bench_tasks", "rollouts": None},
    "nemo-gym": {"tasks": None, "rollouts": "nemo_gym_rollouts"},
}


def _source(bundle: str | None, policy: str | None) -> "Build":
    if bundle is None:
        return built(open_store(), policy)[0]
    if policy:
        raise typer.BadParameter("a bundle has its own policy; give --from or --policy, not both")
    from sediment_assets.export.bundle.files import open_bundle

    return open_bundle(open_store("stand_in"), bundle)


def _skipped(build: "Build", table: str | None) -> dict[str, int]:
    from sediment_assets.frames import tally

    return tally(build.skips(table)) if table else {}


def _write(out: Path, files: Mapping[str, Iterable[str]], as_json: bool, **counters: dict[str, int]) -> None:
    from sediment_assets.export.files import replace_export

    written = replace_export(out, files)
    rows = {name: lines for name, lines in written.items() if name.endswith(".jsonl")}
    if as_json:
        print_json({"rows": sum(rows.values()), "files": rows, **counters})
        return
    for name in written:
        print(f"wrote {printable(out / name)}" + (f" ({rows[name]} rows)" if name in rows else ""))
    if not written:
        print("no rows, so no file")
    for name, counts in counters.items():
        print(f"{name.replace('_', ' ')}: {counted(counts)}")


def _carded(
    build: "Build", files: Mapping[str, Iterable[str]], stem: str, tables: Iterable[str], **counters: dict[str, int]
) -> Mapping[str, Iterable[str]]:
    from sediment_assets.engine.catalog import TABLES
    from sediment_assets.export.cards import with_card

    return with_card(files, f"card-{stem}.md", build.snapshot, {name: TABLES[name].shape for name in tables}, counters)


def _export(build: "Build", table: str, stem: str, out: Path, as_json: bool, **counters: dict[str, int]) -> None:
    from sediment_assets.export.files import table_files

    counters["skipped"] = _skipped(build, table)
    _write(out, _carded(build, table_files(build, {stem: table}), stem, [table], **counters), as_json, **counters)


def _either(source: Callable[[], "Build"], table: str, stem: str, form: Form, out: Path, as_json: bool) -> None:
    """The table's own lines, or a profile."""
    if form.is_given:
        export_profile(source, table, form, out, as_json)
    else:
        _export(source(), table, stem, out, as_json)


@app.command()
@takes_form
def sft(
    out: Out,
    form: Form,
    recipe: Annotated[Literal["sft_curated", "sft_verified", "sft_shipped", "sft_repairs"], RECIPE] = "sft_curated",
    bundle: Bundle = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Responses to imitate."""
    if form.is_given:
        export_profile(partial(_source, bundle, policy), recipe, form, out, as_json)
        return
    build = _source(bundle, policy)
    _export(build, recipe, "sft", out, as_json)
    if recipe == "sft_shipped" and build.rows(recipe).is_empty() and build.skips(recipe).is_empty():
        logging.getLogger("sediment").warning("sft_shipped needs a policy that follows edits, such as thorough")


@app.command()
@takes_form
def diff_sft(
    out: Out,
    form: Form,
    recipe: Annotated[Literal["sft_curated", "sft_verified"], RECIPE] = "sft_curated",
    bundle: Bundle = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Committed patches to imitate."""
    _either(partial(_source, bundle, policy), f"diff_{recipe}", "diff_sft", form, out, as_json)


@app.command()
@takes_form
def dpo(
    out: Out,
    form: Form,
    recipe: Annotated[Literal["dpo_human", "dpo_outcome", "dpo_retry"], RECIPE] = "dpo_human",
    bundle: Bundle = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Pairs of a better and a worse response."""
    _either(partial(_source, bundle, policy), recipe, "dpo", form, out, as_json)


@app.command()
@takes_form
def kto(out: Out, form: Form, policy: PolicyName = None, as_json: Json = False) -> None:
    """Responses that are desirable or not, without a rival."""
    _either(partial(_source, None, policy), "kto", "kto", form, out, as_json)


@app.command()
@takes_form
def turns(out: Out, form: Form, policy: PolicyName = None, as_json: Json = False) -> None:
    """Conversations with the turns to imitate marked; with a tokenizer, as windows."""
    _either(partial(_source, None, policy), "sft_turns", "turns", form, out, as_json)


@app.command()
@takes_form
def trajectories(out: Out, form: Form, policy: PolicyName = None, as_json: Json = False) -> None:
    """Whole conversations of successful sessions, to imitate."""
    _either(partial(_source, None, policy), "sft_trajectories", "trajectories", form, out, as_json)


@app.command()
@takes_form
def recovery(
    out: Out,
    form: Form,
    recipe: Annotated[Literal["recovery_ci"], RECIPE] = "recovery_ci",
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Diffs that turned CI from red to green."""
    from sediment_assets.export.upstream_counters import pair_counters

    if form.is_given:
        export_profile(partial(_source, None, policy), "recovery", form, out, as_json)
        return
    build = _source(None, policy)
    _export(build, "recovery", "recovery", out, as_json, pair_skipped=pair_counters(build))


@app.command()
@takes_form
def rlvr(
    out: Out,
    form: Form,
    target: Annotated[Literal["sediment", "swe-bench", "nemo-gym"], typer.Option(help="Whose field names to use.")],
    bundle: Bundle = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Tasks and trajectories, rewarded by CI."""
    from sediment_assets.export.environment import environment_lines
    from sediment_assets.export.files import holds_out, table_files
    from sediment_assets.tables.training.rlvr_tasks import rlvr_tasks
    from sediment_resources.frameworks import Frameworks

    if form.is_given:
        name = next(filter(None, RLVR_TABLES[target].values()))
        export_profile(partial(_source, bundle, policy), name, form, out, as_json)
        return
    build, tables = _source(bundle, policy), RLVR_TABLES[target]
    environment = []
    if target == "sediment":
        environment = environment_lines(build.rows(rlvr_tasks), Frameworks().model_dump(), split=holds_out(build))
    counters = {f"{stem.removesuffix('s')}_skipped": _skipped(build, table) for stem, table in tables.items()}
    files = table_files(build, tables) | {"environment.yaml": environment}
    _write(out, _carded(build, files, "rlvr", filter(None, tables.values()), **counters), as_json, **counters)


@app.command()
@takes_form
def table(
    name: Annotated[str, typer.Argument(metavar="TABLE", help="A training table, or one of your own.")],
    out: Out,
    form: Form,
    bundle: Bundle = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """A table in a consumer's format, with tool definitions and token lengths."""
    export_profile(partial(_source, bundle, policy), name, form, out, as_json)
