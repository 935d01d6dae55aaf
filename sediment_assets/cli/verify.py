"""The command that runs a repository's own tests."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sediment_assets.cli.console import counted, print_json, printable
from sediment_assets.cli.options import Json, open_store

app = typer.Typer()
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run the repository's code with all your rights.")]


@app.command()
def verify(
    repo: Annotated[Path, typer.Argument(metavar="REPO", help="A local clone, or any folder or work tree of it.")],
    setup: Annotated[str | None, typer.Option(metavar="CMD", help="Installs what the tests need.")] = None,
    build: Annotated[str | None, typer.Option(metavar="CMD", help="Runs offline before each run of tests.")] = None,
    test: Annotated[str | None, typer.Option(metavar="CMD", help="Writes JUnit XML to $JUNIT_XML.")] = None,
    commits: Annotated[
        str | None, typer.Option(metavar="N|RANGE", help="The last N, or a range. Default: those with agents' work.")
    ] = None,
    only_agents: Annotated[bool, typer.Option("--only-agents", help="Of --commits, those with agents' work.")] = False,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="Further runs of a test whose verdict changed.")] = 2,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Runs at once. Default: the cores.")] = None,
    timeout: Annotated[int | None, typer.Option(metavar="SECONDS", min=1, help="Per command. Default: 600.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run again what ended in an error.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the commands, and run none.")] = False,
    no_sandbox: NoSandbox = False,
    as_json: Json = False,
) -> None:
    """Run a repository's tests in a sandbox, and store the results as facts."""
    from sediment_assets.verify.campaign import Campaign
    from sediment_assets.verify.plans import make_plan
    from sediment_assets.verify.recipes import Given

    store = open_store("create")
    store.settings.sandbox = "none" if no_sandbox else store.settings.sandbox
    store.settings.sandbox_seconds = timeout or store.settings.sandbox_seconds
    given = Given(setup, build, test)
    plan = make_plan(store, repo, given, commits=commits, only_agents=only_agents, repeats=repeats, retry=retry)
    campaign = Campaign(store, plan)
    for lines, count in campaign.recipes().most_common():
        print(f"for {count} of {len(plan.commits)} commits:", *map(printable, lines), sep="\n  ", file=sys.stderr)
    if dry_run:
        return
    summary = campaign.finish(jobs)
    if as_json:
        print_json(summary)
        return
    print(f"runs: {summary['runs']} made, {summary['reused']} reused, {summary['errors']} ended in an error")
    print(f"commits: {counted(summary['commits'])}")
    print(f"commits with tests that they make pass: {summary['fail_to_pass']}; flaky tests: {summary['flaky']}")
    if summary["errors"]:
        print("`sediment show suite_runs` has each error's output, and --retry runs them again")
    print("next: `sediment show verified_tasks`, or `sediment show sft_verified`")
