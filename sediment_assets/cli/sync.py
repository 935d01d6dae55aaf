"""The commands that bring a laptop's sessions to the team's lakehouse."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli.console import print_json, print_table, printable
from sediment_assets.cli.facts import print_summary
from sediment_assets.cli.options import Json, open_store

if TYPE_CHECKING:
    from sediment_assets.sync.choices import Choice
    from sediment_assets.sync.hooks import Hook, Plugin
    from sediment_assets.sync.ledger import Waiting
    from sediment_assets.sync.sending import Synced

app = typer.Typer()
COLUMNS = ("repo", "agent", "transcript", "calls", "records", "redactions", "bytes", "to")


def _row(waiting: "Waiting", choice: "Choice") -> dict[str, Any]:
    counts = waiting.calls, waiting.records, waiting.redactions, waiting.size
    return dict(zip(COLUMNS, (choice.repo, waiting.agent, waiting.transcript, *counts, choice.prefix), strict=True))


def _print(synced: "Synced", dry_run: bool) -> None:
    rows = [_row(*each) for each in (synced.waiting if dry_run else synced.delivered)]
    if dry_run and rows:
        print_table(COLUMNS[:-1], ([row[name] for name in COLUMNS[:-1]] for row in rows))
    for prefix in dict.fromkeys(row["to"] for row in rows):
        calls = [row["calls"] for row in rows if row["to"] == prefix]
        verb = "would deliver" if dry_run else "delivered"
        print(printable(f"{verb} to {prefix}: transcripts {len(calls)}, calls {sum(calls)}"))
    if not rows and not synced.waiting:
        print("nothing is new")
    if dry_run:
        for transcript, why in synced.held.items():
            print(printable(f"stays here: {transcript}, as {why}"))
    elif synced.held:
        print(f"transcripts that stay here: {len(synced.held)} (`sediment sync --dry-run` says why)")


@app.callback(invoke_without_command=True)
def sync(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and send nothing.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Also send what was delivered before.")] = False,
    ended: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Deliver the new sessions of the repositories that you have opted in to the team's lakehouse."""
    if context.invoked_subcommand:
        if dry_run or again or as_json:
            raise typer.BadParameter(f"the options of sync do not go with {context.invoked_subcommand}")
        return
    from sediment_assets.errors import InputError
    from sediment_assets.sync import sending

    synced = sending.sync(dry_run=dry_run, again=again, ended=ended)
    if as_json:
        listed = {name: [_row(*each) for each in getattr(synced, name)] for name in ("delivered", "waiting")}
        print_json(listed | {"held": synced.held})
    else:
        _print(synced, dry_run)
    if causes := "; ".join(f"{lakehouse} took no more: {cause}" for lakehouse, cause in synced.failures.items()):
        raise InputError(f"{causes}; nothing is lost, and the next sync sends what waits ({len(synced.waiting)})")


@app.command()
def add(
    repos: Annotated[list[Path], typer.Argument(metavar="REPO...", help="Local clones, or any folder of each.")],
    to: Annotated[str | None, typer.Option(metavar="LAKEHOUSE", help="Default: SEDIMENT_LAKEHOUSE.")] = None,
    sender: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Your prefix in its inbox. Default: git's user.email.")
    ] = None,
) -> None:
    """Opt repositories in: their sessions, past and future, will go to the lakehouse."""
    from sediment_assets.sync.opting import opt_in

    for repo in repos:
        choice = opt_in(repo, to, sender)
        print(printable(f"the sessions of {choice.repo} will go to {choice.prefix}"))
    print("next: `sediment sync --dry-run`, then `sediment sync` and `sediment sync install`")


@app.command()
def remove(repo: Annotated[str, typer.Argument(help="A clone's folder, or OWNER/NAME.")]) -> None:
    """Opt a repository out. What waits is dropped, and what was delivered stays in the lakehouse."""
    from sediment_assets.sync.opting import opt_out

    for choice in opt_out(repo):
        print(printable(f"the sessions of {choice.repo} stay here from now on"))


def _for_each_agent(change: "Callable[[Hook | Plugin], str]") -> int:
    """One agent's broken settings do not hold up the others."""
    from sediment_assets.errors import InputError
    from sediment_assets.sync.hooks import hooks

    failures = []
    for agent, hook in hooks().items():
        try:
            print(printable(f"{agent}: {change(hook)}"))
        except (InputError, OSError) as error:
            failures.append(str(error))
    if failures:
        raise InputError("; ".join(failures))
    return len(hooks())


@app.command()
def install() -> None:
    """Have each agent on this machine start a sync, in the background, when a session ends."""
    from sediment_assets.errors import InputError
    from sediment_assets.sync.choices import read_choices
    from sediment_assets.sync.hooks import hooks

    def change(hook: "Hook | Plugin") -> str:
        hook.install()
        return f"the hook is in {hook.file}"

    if not _for_each_agent(change):
        raise InputError("no agent has a folder in your home; start one once, and install again")
    if "Codex" in hooks():
        print("Codex runs a new hook only once you have trusted it: type /hooks there")
    if not read_choices():
        print("nothing will go until you opt a repository in: `sediment sync add REPO --to LAKEHOUSE`")


@app.command()
def uninstall() -> None:
    """Remove the hooks that `install` added, and no others."""

    def change(hook: "Hook | Plugin") -> str:
        if not hook.is_installed():
            return "it has no hook"
        hook.uninstall()
        return f"removed from {hook.file}"

    _for_each_agent(change)


@app.command()
def status() -> None:
    """Show what is opted in, what waits, the hooks, and what the last of them said."""
    from sediment_assets.sync import home, launch, ledger
    from sediment_assets.sync.choices import read_choices

    with ledger.opened(dry_run=True) as book:
        waiting = [clone for each in book.outbox() for clone in each.clones]
    rows = [(choice.repo, choice.path, choice.prefix, waiting.count(choice.path)) for choice in read_choices()]
    print_table(["repo", "clone", "to", "waiting"], rows) if rows else print("no repository is opted in")
    if (log := home.state_folder() / launch.LOG).exists():
        for line in log.read_text("utf-8", "replace").splitlines()[-3:]:
            print(printable(f"the last hook said: {line}"))
    _for_each_agent(lambda hook: "it has the hook" if hook.is_installed() else "it has no hook")


@app.command()
def receive(as_json: Json = False) -> None:
    """On the server: store the deliveries that wait in the inbox. The sensor `landing` does this by itself."""
    from sediment_assets.errors import InputError
    from sediment_assets.sync import inbox

    summary, broken = inbox.receive(open_store())
    print_json(vars(summary)) if as_json else print_summary(summary)
    if broken:
        raise InputError(f"the others are stored, but mend or remove these unreadable ones: {', '.join(broken)}")
