"""Commands about session rewards."""

import typer

from sediment_assets.cli.console import print_json, print_table
from sediment_assets.cli.options import Json, PolicyName, built, open_store

app, group = typer.Typer(), typer.Typer()
app.add_typer(group, name="rewards")


@group.callback(invoke_without_command=True)
def rewards(context: typer.Context, policy: PolicyName = None, as_json: Json = False) -> None:
    """Show what became of sessions' pull requests, by repository, model and month."""
    if command := context.invoked_subcommand:
        if policy or as_json:
            raise typer.BadParameter(f"give the options after `{command}`")
        return
    from sediment_assets.explain.reports.rewards import distribution
    from sediment_assets.tables.outcomes.pr_outcomes import pr_outcomes
    from sediment_assets.tables.outcomes.session_rewards import session_rewards

    build, _ = built(open_store(), policy)
    pulls = build.rows(pr_outcomes)
    views = distribution(build.rows(session_rewards))
    unknown = pulls.filter(pulls["landed_by"].is_not_null(), reviews_known=False).height
    totals = {"pull_requests": pulls.height, "with_unknown_reviews": unknown, **views.pop("all").row(0, named=True)}
    if as_json:
        print_json(totals | {name: view.to_dicts() for name, view in views.items()})
        return
    print(f"{pulls.height} pull requests; {totals['sessions']} sessions are linked to one")
    if unknown:
        print(f"{unknown} landed with unknown reviews, and count as clean; `sediment ingest` a `gh pr list` export")
    for view in views.values() if totals["sessions"] else ():
        print()
        print_table(view.columns, view.rows())
