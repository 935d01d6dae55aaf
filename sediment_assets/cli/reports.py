"""Commands that print reports."""

import json
import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sediment_assets.cli.console import print_table, printable
from sediment_assets.cli.options import Json, PolicyName, built, open_store
from sediment_assets.cli.precision import precision

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build
    from sediment_assets.shapes.shape import Shape

app = typer.Typer(help="Print a report on a build.", no_args_is_help=True)
app.command()(precision)
RETENTION_ROW = rb'\{"org_id":.*"merge_id":.*"head_retention_score":'
log = logging.getLogger("sediment")

Org = Annotated[str | None, typer.Option(metavar="ID", help="In place of SEDIMENT_ORG_ID.")]
Mirrors = Annotated[Path | None, typer.Option(metavar="DIR", help="In place of SEDIMENT_MIRROR_PATH.")]
Database = Annotated[str | None, typer.Option(hidden=True)]


def _build(policy: str | None, org: str | None, mirror_path: Path | None, database_url: str | None) -> "Build":
    from sediment_assets.engine.lakehouse.opening import existing_store
    from sediment_resources.settings import Settings

    if database_url:
        log.warning("--database-url is ignored: facts are read from the lakehouse")
    given = {"org_id": org, "mirror_path": mirror_path}
    return built(existing_store(Settings(**{name: value for name, value in given.items() if value})), policy)[0]


def _show(report: "Shape", as_json: bool) -> None:
    from sediment_assets.explain.reports.printing import tables

    if as_json:  # Sediment 0.6.1 spells the times of an abandonment report as `str` does
        print(json.dumps(report.model_dump(), default=str))
        return
    for title, columns, rows in tables(report):
        if rows:
            print(title)
            print_table(columns, rows)
            print()


@app.command()
def lifecycle(
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """Accepted work, from the edit to the merge."""
    from sediment_assets.explain.reports.lifecycle import lifecycle

    _show(lifecycle(_build(policy, org, mirror_path, database_url)), as_json)


@app.command()
def merge_retention(
    rows_out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write the rows, as JSON Lines.")
    ] = None,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """How much attributed code lasted through review."""
    from sediment_assets.explain.reports.merge_retention import merge_retention
    from sediment_assets.export.files import replace_file
    from sediment_assets.tables.attribution.merge_retentions import merge_retentions

    build = _build(policy, org, mirror_path, database_url)
    if rows_out:
        lines = build.renderer(merge_retentions.name).lines(build.rows(merge_retentions))
        replace_file(rows_out, lines, RETENTION_ROW)
    _show(merge_retention(build), as_json)


@app.command()
def abandonment(
    grace_horizon_days: Annotated[int | None, typer.Option(min=1, help="In place of the policy's.")] = None,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """Which sessions went on to a commit, and which never did."""
    from sediment_assets.engine.build import Build
    from sediment_assets.explain.reports.abandonment import abandonment
    from sediment_assets.policy.policy import AbandonmentPolicy

    build = _build(policy, org, mirror_path, database_url)
    if not (stated := build.snapshot.policy).abandonment:
        log.warning("this policy calls no session abandoned or in flight; --policy thorough does")
    elif grace_horizon_days:  # only the steps that read it run again, and no table is written
        trial = stated.model_copy(update={"abandonment": AbandonmentPolicy(grace_horizon_days=grace_horizon_days)})
        build = Build(build.store, build.snapshot.model_copy(update={"policy": trial}))
    _show(abandonment(build, grace_horizon_days), as_json)


@app.command()
def recovery_yield(
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """How many CI failures gave a recovery."""
    from sediment_assets.explain.reports.recovery_yield import recovery_yield

    _show(recovery_yield(_build(policy, org, mirror_path, database_url)), as_json)


@app.command()
def model(
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL...]", help="For --compare-all.")] = None,
    since_days: Annotated[
        int | None, typer.Option(min=1, max=10**7, metavar="N", help="Only calls of the N days before the newest fact.")
    ] = None,
    compare: Annotated[tuple[str, str] | None, typer.Option(metavar="A B", help="Test two models' rates.")] = None,
    compare_all: Annotated[
        bool, typer.Option("--compare-all", help="Test each pair of the models named, or of all.")
    ] = False,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="A price manifest, to add costs.")] = None,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """Outcomes and costs by model."""
    from sediment_assets.explain.reports.model import model_report
    from sediment_assets.explain.reports.prices import MAX_MANIFEST_BYTES, parse_prices

    if (compare and compare_all) or (models and not compare_all):
        raise typer.BadParameter("name two models after --compare, or any number after --compare-all")
    if len(set(named := compare or models or ())) == 1:
        raise typer.BadParameter("a comparison needs two different models")
    manifest = None
    if prices:
        with prices.open("rb") as file:
            manifest = parse_prices(file.read(MAX_MANIFEST_BYTES + 1), str(prices))
    build = _build(policy, org, mirror_path, database_url)
    report = model_report(build, since_days, manifest, None if compare_all and not named else named)
    for name in sorted(set(named) - {row.model for row in report.models}):
        log.warning("no call names the model %s", name)
    _show(report, as_json)


@app.command()
def dataset_diagnostics(
    sft_recipe: Annotated[Literal["sft_curated", "sft_verified"], typer.Option(help="The SFT rows.")] = "sft_curated",
    dpo_recipe: Annotated[Literal["dpo_human", "dpo_outcome"], typer.Option(help="The DPO pairs.")] = "dpo_human",
    dpo_near_duplicate_threshold: Annotated[float, typer.Option(min=0, max=1, help="A token overlap.")] = 0.8,
    max_examples: Annotated[int, typer.Option(min=0, help="For each kind of fault.")] = 5,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """What an SFT and a DPO export would hold, and what could be wrong with them."""
    from sediment_assets.explain.reports.diagnostics import dataset_diagnostics

    build = _build(policy, org, mirror_path, database_url)
    options = sft_recipe, dpo_recipe, dpo_near_duplicate_threshold, max_examples
    _show(dataset_diagnostics(build, build.messages, *options), as_json)


@app.command()
def attribution_share(
    target_margin: Annotated[
        float, typer.Option(min=0.001, max=1, help="How closely a share must be known before a decline counts.")
    ] = 0.1,
    window_days: Annotated[int, typer.Option(min=1, max=10**7, help="The latest window.")] = 7,
    baseline_window_days: Annotated[int, typer.Option(min=1, max=10**7, help="The one before it.")] = 28,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """Whether commits still name their sessions, or a hook has gone quiet."""
    from sediment_assets.explain.reports.attribution_share import attribution_share

    if math.isnan(target_margin):
        raise typer.BadParameter("--target-margin must be a number")
    build = _build(policy, org, mirror_path, database_url)
    _show(attribution_share(build, target_margin, window_days, baseline_window_days), as_json)


def _grids(knobs: list[str], values: str | None) -> dict[str, list[float]]:
    from sediment_assets.explain.reports.confidence import KNOBS

    if unknown := [knob for knob in knobs if knob not in KNOBS]:
        raise typer.BadParameter(f"{unknown[0]} is no knob; these are: {', '.join(KNOBS)}")
    if values is None:
        return {knob: KNOBS[knob][1] for knob in knobs or KNOBS}
    with suppress(ValueError):
        if len(knobs) == 1 and all(0 <= value < math.inf for value in map(float, values.split(","))):
            return {knobs[0]: list(map(float, values.split(",")))}
    raise typer.BadParameter("--values takes numbers from 0 up, such as 0.5,0.7, and goes with one --knob")


@app.command()
def label_confidence_inspection(
    n: Annotated[int, typer.Option("--n", min=0, max=10**9, help="The size of the sample.")] = 50,
    recipe: Annotated[Literal["sft_curated", "sft_verified"], typer.Option(help="The SFT recipe.")] = "sft_curated",
    sensitivity: Annotated[bool, typer.Option("--sensitivity", help="Try other values of each weight.")] = False,
    knob: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this weight. May be repeated.")] = None,
    values: Annotated[str | None, typer.Option(metavar="A,B", help="The values to try of one --knob.")] = None,
    min_confidence: Annotated[float, typer.Option(min=0, max=1, help="The floor, for --sensitivity.")] = 0.6,
    latency_buckets: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Compare quick and slow decisions, in N groups.")
    ] = None,
    policy: PolicyName = None,
    as_json: Json = False,
    org: Org = None,
    mirror_path: Mirrors = None,
    database_url: Database = None,
) -> None:
    """A sample of labels with the factors of their confidence, or how much each factor matters."""
    from sediment_assets.explain.reports import confidence

    if (sensitivity and latency_buckets) or ((knob or values) and not sensitivity):
        raise typer.BadParameter("--knob and --values go with --sensitivity, and --latency-buckets does not")
    grids, build = _grids(knob or [], values), _build(policy, org, mirror_path, database_url)
    if sensitivity:
        _show(confidence.sensitivity(build, recipe, grids, min_confidence), as_json)
    else:
        _show(
            confidence.latencies(build, latency_buckets) if latency_buckets else confidence.sample(build, recipe, n),
            as_json,
        )


@app.command()
def html(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page, or a folder for it.")] = Path("report.html"),
    policy: PolicyName = None,
) -> None:
    """One page to pass around: what shipped and lasted, which sets to train on, and what is missing."""
    from sediment_assets.explain.finished import Finished
    from sediment_assets.explain.overview.page import overview
    from sediment_assets.export.files import replace_file

    build = Finished(store := open_store(), built(store, policy, on_loss="warn")[1])
    file = out / "report.html" if out.is_dir() else out
    replace_file(file, [overview(build)], "(?s)<!doctype html>.{0,999} · Sediment Lakehouse</title>".encode())
    print(f"wrote {printable(file)}; open it in a browser")
