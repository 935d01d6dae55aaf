"""The commands for verified tasks: score a patch, and write them for Harbor."""

from typing import Annotated

import typer

from sediment_assets.cli import exports
from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.exporting import Export, exporting
from sediment_assets.cli.options import Json, PolicyName, built, open_store
from sediment_assets.cli.verify import NoSandbox

SHOWN_TESTS = 20
app = typer.Typer()


@app.command()
def grade(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task_id of verified_tasks.")],
    patch: Annotated[typer.FileBinaryRead, typer.Option(metavar="FILE", help="A diff to its base commit, or -.")],
    quick: Annotated[bool, typer.Option("--quick", help="Run only the files of FAIL_TO_PASS.")] = False,
    no_sandbox: NoSandbox = False,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Score a patch by a verified task's tests, in a sandbox."""
    from sediment_assets.export.grading import as_patch, exam_of

    store = open_store()
    store.settings.sandbox = "none" if no_sandbox else store.settings.sandbox
    exam = exam_of(store, built(store, policy)[0].published("verified_tasks"), task)
    reward, tests, reason, _ = graded = exam.grade(as_patch(patch.read()), quick=quick)
    if as_json:
        print_json(graded._asdict())
        return
    others = [f"{verdict}: {printable(test)}" for test, verdict in tests.items() if verdict != "passed"]
    print(f"reward {reward}{f' ({reason})' if reason else ''}: {len(tests) - len(others)} of {len(tests)} tests passed")
    for line in others[:SHOWN_TESTS]:
        print(line)


@exports.app.command()
@exporting
def harbor(export: Export) -> None:
    """Verified tasks, as Harbor's task folders."""
    from sediment_assets.export.files import write_folder
    from sediment_assets.export.tasks.harbor import TABLE, harbor_files

    build = export.chosen(TABLE)
    export.record(build, write_folder(export.out, harbor_files(build)))
    sides = dict(build.rows(TABLE)["split"].value_counts().sort("split").rows())
    if export.as_json:
        print_json({"rows": sum(sides.values()), "rows_by_split": sides})
    else:
        print(f"wrote {printable(export.out)} ({counted(sides)})" if sides else "no tasks, so no folder")
