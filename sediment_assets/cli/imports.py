"""The commands that read clones and their transcripts, and stop following them."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from sediment_assets.cli.builds import build_summary, print_build
from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.facts import print_summary
from sediment_assets.cli.options import Json, built, open_store

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build
    from sediment_assets.engine.generations import BuildRecord
    from sediment_assets.explain.readiness import Readiness
    from sediment_assets.ingest.intake import Summary
    from sediment_assets.ingest.unread import Unread
    from sediment_resources.mirror.clone import Clone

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


class _Imported(NamedTuple):
    mirror: str
    registration: dict[str, Any]
    summary: "Summary"
    left_out: dict[str, dict[str, int]]


def _unread(clone: "Clone", named: "list[Unread]") -> "list[Unread]":
    """All that an import reads, with a warning of what it would expect and does not find."""
    from sediment_assets.ingest.discovery import agent_folders
    from sediment_assets.ingest.unread import in_agent_folders, in_checkpoints
    from sediment_resources.mirror.checkpoints import FETCH, uses_entire

    found = named or [in_agent_folders(clone, agent_folders(), {}), in_checkpoints(clone.git, clone.refs(), {})]
    if (checkpoints := found[-1].checkpoints) and checkpoints.missing:
        lacking = "%s lacks %d files of its Entire checkpoints, so some calls are missing"
        log.warning(lacking, clone.path, checkpoints.missing)
    elif checkpoints and not checkpoints.copies and uses_entire(clone):
        log.warning(
            "%s lacks the Entire checkpoints that its commits name; run %s, and import again", clone.path, FETCH
        )
    if not any(each.count for each in found):
        folders = " or ".join(str(folder) for folder, _ in agent_folders())
        where = "the paths given" if named else f"its Entire checkpoints or {folders}; name them with --transcripts"
        log.warning("no transcript of %s is in %s", clone.path, where)
    return found


def _import(repo: Path, named: "list[Unread]", followed: bool) -> _Imported:
    from sediment_assets.engine.mirrors.clones import placed
    from sediment_assets.errors import InputError
    from sediment_assets.ingest.following import follow, mark_read
    from sediment_assets.ingest.importing import import_clone, registration_of
    from sediment_resources.mirror.clone import Clone

    clone, store = Clone.at(repo), open_store("create")
    if store.holds_demo:
        raise InputError(f"{store.objects.root} holds the demo; set SEDIMENT_LAKEHOUSE to another folder")
    found, registration = _unread(clone, named), registration_of(clone)
    mirror = placed(store, registration)["mirror"]
    summary = import_clone(store, registration, [file for each in found for file in each.files], found[-1].checkpoints)
    follow(store, mirror, [each.place for each in named], followed=followed)
    if not summary.rejected["unreadable_file"]:
        mark_read(store, mirror, found)
    return _Imported(mirror, registration, summary, found[0].left_out)


def _state(done: _Imported, build: "Build") -> dict[str, Any]:
    mirror = build.snapshot.mirrors[done.mirror]
    _, host, name = (mirror.repository or done.mirror).split(" ", 2)
    described = mirror.model_dump(include={"default_branch", "shallow_commits", "missing_objects"})
    return done.registration | {"host": host, "repo": name} | described


def _report(done: list[_Imported], build: "Build", record: "BuildRecord", as_json: bool, searched: bool) -> None:
    from sediment_assets.explain.finished import Finished
    from sediment_assets.explain.readiness import readiness
    from sediment_assets.frames import tally
    from sediment_assets.ingest.intake import Summary

    summary, states = sum((each.summary for each in done), Summary()), [_state(each, build) for each in done]
    skips, sets = tally(build.skips(*STAGES)), readiness(Finished(build.store, record))
    if not (tracing := build.snapshot.policy.survival):
        log.warning(
            "the active policy does not follow edits into commits; for rows, run `%s --policy thorough`", EXPORT
        )
    if as_json:
        listed = [state | {"left_out": each.left_out} for state, each in zip(states, done, strict=True)]
        counts: dict[str, Any] = {"repositories": listed, "left_out": done[0].left_out, "skipped": skips}
        counts["training_sets"] = {name: {"ready": not each.obstacle, **each._asdict()} for name, each in sets.items()}
        print_json({"repository": states[0], **vars(summary), **build_summary(build.store, record), **counts})
        return
    print_summary(summary)
    print_build(build.store, record)
    for state, each in zip(states, done, strict=True):
        _print_clone(state)
        _print_left_out(each.left_out)
    if searched:
        print("Claude Code deletes transcripts after 30 days: `sediment ui` reads the new ones every night")
    if tracing:
        print(f"skipped on the way to sft_shipped: {counted(skips)} (see `sediment show skips`)")
    if not sets["sft_shipped"].obstacle:
        print(f"next: `sediment show sft_shipped`, or `{EXPORT}`")
    print("for whether to train on this, on one page: `sediment report html`")
    _print_readiness(sets)


@app.command("import")
def import_(
    repos: Annotated[
        list[str], typer.Argument(metavar="REPO...", help="Local clones, or any folder or work tree of each.")
    ],
    transcripts: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH...", help="Files or folders, all of the one repository. Default: all it can find."),
    ] = None,
    follow: Annotated[bool, typer.Option(help="Whether the nightly job brings in what is new in them.")] = True,
    as_json: Json = False,
) -> None:
    """Read clones and their agents' transcripts, and build."""
    from sediment_assets.errors import InputError
    from sediment_assets.ingest.unread import in_location
    from sediment_resources.errors import ResourceError
    from sediment_resources.objects import objects_at

    if transcripts:  # an option takes one value, so the further paths come as arguments
        if any(Path(path, ".git").exists() for path in repos[1:]):
            raise typer.BadParameter("--transcripts goes with one clone; import the others apart")
        repos, transcripts = repos[:1], [*transcripts, *repos[1:]]
    named = [in_location(objects_at(location).root, {}) for location in transcripts or ()]
    done, failures = [], []
    for repo in dict.fromkeys(repos):
        try:
            done.append(_import(Path(repo), named, follow))
        except (InputError, ResourceError, OSError) as error:
            failures.append(f"{repo}: {error}" if repos[1:] else str(error))
    if done:
        build, record = built(open_store(), None, refresh=True)
        errors = {each.registration["path"]: build.snapshot.mirrors[each.mirror].error for each in done}
        failures += (f"the transcripts are stored, but {at} could not be copied: {e}" for at, e in errors.items() if e)
        if copied := [each for each in done if not errors[each.registration["path"]]]:
            _report(copied, build, record, as_json, searched=not named)
    if failures:
        raise InputError("; ".join(failures))


@app.command()
def unfollow(
    source: Annotated[
        str, typer.Argument(help="A repository as OWNER/NAME, its clone's folder, a clone URL, or a transcripts' path.")
    ],
) -> None:
    """Stop looking for news of a source that is gone for good. Its facts, mirror and rows stay."""
    from sediment_assets.ingest import following

    for dropped in following.unfollow(open_store(), source):
        print(printable(f"no longer followed: {dropped}"))
