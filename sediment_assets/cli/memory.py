"""`recall`, and the commands that use a memory store."""

from dataclasses import asdict
from typing import Annotated

import typer

from sediment_assets.cli import rewards
from sediment_assets.cli.console import print_json, print_table
from sediment_assets.cli.facts import print_summary
from sediment_assets.cli.options import Json, PolicyName, built, open_store

app = typer.Typer()
SHOWN_CHARACTERS = 160


def _opening(summary: str) -> str:
    """Cut by characters, since not every script puts spaces between words."""
    line = " ".join(summary.split())
    return line if len(line) <= SHOWN_CHARACTERS else f"{line[:SHOWN_CHARACTERS]}..."


@app.command()
def ingest_memory(as_json: Json = False) -> None:
    """Store the session summaries of the ChromaDB collection."""
    from sediment_assets.memory.tags import ingest_summaries
    from sediment_resources.memory import Memory

    store = open_store("create")
    summary = ingest_summaries(store, Memory(store.settings))
    print_json(vars(summary)) if as_json else print_summary(summary)


@rewards.group.command()
def sync(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Write outcomeReward and prNumber into the ChromaDB collection's summaries."""
    from sediment_assets.memory.tags import sync_rewards
    from sediment_assets.tables.outcomes.session_rewards import session_rewards
    from sediment_resources.memory import Memory

    store = open_store()
    memory = Memory(store.settings)
    synced = sync_rewards(store, memory, built(store, policy, refresh=True)[0].rows(session_rewards), dry_run=dry_run)
    if as_json:
        print_json(synced._asdict() | {"changes": [change._asdict() for change in synced.changes], "dry_run": dry_run})
        return
    if synced.changes:
        rows = ((key, *before.values(), *after.values()) for key, before, after in synced.changes)
        print_table(["summary", "old reward", "old PR", "new reward", "new PR"], rows)
    print(
        f"summaries {'to change' if dry_run else 'changed'}: {len(synced.changes)}; already right: {synced.unchanged}"
    )
    if synced.without_summary:
        print(f"rewarded sessions without a summary in {memory.collection.name}: {synced.without_summary}")


@app.command()
def recall(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What to look for.")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many hits to show.")] = 5,
    weight: Annotated[float, typer.Option(metavar="W", min=0, max=1, help="How much the work's fate counts.")] = 0.5,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this outcome, such as reverted. May be repeated.")
    ] = None,
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Only this repository's sessions.")] = None,
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Search past sessions, or a memory store's summaries of them, favouring those whose work lasted."""
    from sediment_assets.browse.view import View
    from sediment_assets.memory.recall import search

    store = open_store()
    hits = search(View(store, built(store, policy)[1].build_id), query, limit, weight, outcome or (), repo)
    if as_json:
        print_json([asdict(hit) for hit in hits])
        return
    if not hits:
        print("no session matches")
        return
    print_table(
        ["score", "edits", "reward", "outcome", "pull request", "session", "summary"],
        (
            (
                round(hit.score, 3),
                hit.fate,
                hit.reward and round(hit.reward, 2),
                hit.outcome or "unknown",
                hit.pr_number and f"{hit.repo}#{hit.pr_number}",
                hit.session_id,
                _opening(hit.summary),
            )
            for hit in hits
        ),
    )
