"""The command that reads a clone and its transcripts."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli.builds import build_summary, print_build
from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.facts import print_summary
from sediment_assets.cli.options import Json, built, open_store

if TYPE_CHECKING:
    from sediment_assets.explain.readiness import Readiness

app = typer.Typer()
log = logging.getLogger("sediment")
STAGES = ("judged_edits", "edited_files", "edit_survivals", "sft_shipped")
SHOWN_FOLDERS = 5
LEFT_OUT = {
    "elsewhere": "as they worked elsewhere",
    "gone": "as their folder is gone and no commit has their work (name any of yours with --transcripts)",
}
EXPORT = "sediment export sft --recipe sft_shipped --out DIR"


def _print_clone(clone: dict[str, Any]) -> None:
    print(printable(f"repository: {clone['repo']} on {clone['host']}, default branch {clone['default_branch']}"))
    if count := clone["shallow_commits"]:
        print(f"the clone is shallow (commits cut off from their parents: {count}); `git fetch --unshallow` mends it")
    if count := clone["missing_objects"]:
        print(f"the clone is partial (file and folder versions missing: {count}); any that an edit needs is a skip")


def _print_left_out(left_out: dict[str, dict[str, int]]) -> None:
    for why, counts in left_out.items():
        if folders := [f"{folder} ({count})" for folder, count in counts.items()]:
            more = f" and {len(folders) - SHOWN_FOLDERS} more folders" if folders[SHOWN_FOLDERS:] else ""
            listed = f"{sum(counts.values())}, in {', '.join(folders[:SHOWN_FOLDERS])}{more}"
            print(printable(f"sessions left out {LEFT_OUT[why]}: {listed}"))


def _print_readiness(sets: "dict[str, Readiness]") -> None:
    by_obstacle: dict[str | None, list[str]] = {}
    for name, (rows, obstacle) in sorted(sets.items(), key=lambda named: -named[1].rows):
        by_obstacle.setdefault(obstacle, []).append(f"{name} ({rows})" if rows else name)
    print(f"\nready to train on, with their rows: {', '.join(by_obstacle.pop(None, ['none']))}")
    if by_obstacle:
        print("not ready:")
    for obstacle, names in by_obstacle.items():
        print(printable(f"  {', '.join(names)}"), printable(f"    {obstacle}"), sep="\n")


@app.command("import")
def import_(
    repo: Annotated[Path, typer.Argument(metavar="REPO", help="A local clone, or any folder or work tree of it.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="--transcripts PATH", hidden=True)] = None,
    transcripts: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH...", help="Files or folders, all of this repository. Default: all it can find."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Read a clone and its agents' transcripts, and build."""
    from sediment_assets.engine.mirrors import clones
    from sediment_assets.errors import InputError
    from sediment_assets.explain.readiness import readiness
    from sediment_assets.frames import tally
    from sediment_assets.ingest import importing
    from sediment_assets.ingest.discovery import agent_folders, transcripts_of
    from sediment_resources.inputs import find_files
    from sediment_resources.mirror.checkpoints import FETCH, Checkpoints, uses_entire
    from sediment_resources.mirror.clone import Clone

    if more and not transcripts:
        raise typer.BadParameter("give one repository; transcripts follow --transcripts")
    clone = Clone.at(repo)
    named = [file for location in [*(transcripts or ()), *(more or ())] for file in find_files(location)]
    store = open_store("create")
    if store.holds_demo:
        raise InputError(f"{store.objects.root} holds the demo; set SEDIMENT_LAKEHOUSE to another folder")
    files, left_out = (named, {}) if transcripts else transcripts_of(clone)
    checkpoints = Checkpoints(clone.git, {} if transcripts else clone.refs())
    if not (transcripts or checkpoints.copies or checkpoints.missing) and uses_entire(clone):
        log.warning("its commits name Entire checkpoints that the clone lacks; run %s, and import again", FETCH)
    if checkpoints.missing:
        log.warning(
            "the clone lacks %d files of its Entire checkpoints, so some calls are missing", checkpoints.missing
        )
    if not files and not checkpoints.copies:
        folders = " or ".join(str(folder) for folder, _ in agent_folders())
        where = (
            "the paths given" if transcripts else f"its Entire checkpoints or {folders}; name them with --transcripts"
        )
        log.warning("no transcript of %s is in %s", clone.path, where)
    registration = importing.registration_of(clone)
    key = clones.placed(store, registration)["mirror"]
    summary = importing.import_clone(store, registration, files, checkpoints)
    build, record = built(store, None, refresh=True)
    mirror = build.snapshot.mirrors[key]
    if mirror.error:
        raise InputError(f"the transcripts are stored, but {clone.path} could not be copied: {mirror.error}")
    _, host, name = (mirror.repository or key).split(" ", 2)
    described = mirror.model_dump(include={"default_branch", "shallow_commits", "missing_objects"})
    state = registration | {"host": host, "repo": name} | described
    skips, sets = tally(build.skips(*STAGES)), readiness(build)
    if not (tracing := build.snapshot.policy.survival):
        log.warning(
            "the active policy does not follow edits into commits; for rows, run `%s --policy thorough`", EXPORT
        )
    if as_json:
        counts: dict[str, Any] = {"left_out": left_out, "skipped": skips}
        counts["training_sets"] = {name: {"ready": not each.obstacle, **each._asdict()} for name, each in sets.items()}
        print_json({"repository": state, **vars(summary), **build_summary(store, record), **counts})
        return
    print_summary(summary)
    print_build(store, record)
    _print_clone(state)
    _print_left_out(left_out)
    if not transcripts:
        print("Claude Code deletes transcripts after 30 days: import more often, or raise its `cleanupPeriodDays`")
    if tracing:
        print(f"skipped on the way to sft_shipped: {counted(skips)} (see `sediment show skips`)")
    if not sets["sft_shipped"].obstacle:
        print(f"next: `sediment show sft_shipped`, or `{EXPORT}`")
    print("for all of it on one page of charts: `sediment report html`")
    _print_readiness(sets)
