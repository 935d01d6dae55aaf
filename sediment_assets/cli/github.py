"""The command that polls GitHub."""

from datetime import UTC
from typing import Annotated

import typer

from sediment_assets.cli.console import print_json
from sediment_assets.cli.facts import print_summary
from sediment_assets.cli.options import Json, open_store, parse_time

app = typer.Typer()


@app.command()
def poll(
    repositories: Annotated[
        list[str] | None, typer.Argument(metavar="[OWNER/NAME]...", help="Default: SEDIMENT_GITHUB_REPOSITORIES.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Read what changed since then, not since the last poll.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Store what is new on GitHub: pull requests, reviews, merges, tickets and workflow runs."""
    from sediment_assets.errors import InputError
    from sediment_assets.ingest import github

    start, store = parse_time(since).astimezone(UTC) if since else None, open_store("create")
    if not (names := repositories or store.settings.github_repositories):
        raise typer.BadParameter("name a repository as OWNER/NAME, or set SEDIMENT_GITHUB_REPOSITORIES")
    summary, failures = github.poll(store, names, start)
    print_json(vars(summary)) if as_json else print_summary(summary)
    if failures:
        raise InputError("; ".join(failures))
