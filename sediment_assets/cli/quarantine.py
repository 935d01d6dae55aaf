"""Commands that hide facts and show them again."""

from typing import TYPE_CHECKING, Annotated

import typer

from sediment_assets.cli.console import counted, print_json, print_table, printable
from sediment_assets.cli.options import Json, open_store, parse_time

if TYPE_CHECKING:
    from sediment_assets.engine.lakehouse.store import Store

app = typer.Typer()


def _fact_table(name: str | None) -> str | None:
    from sediment_assets.facts.catalog import FACTS

    if name not in (*FACTS, None):
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(FACTS)}")
    return name


FactTable = Annotated[str | None, typer.Argument(help="A table that `sediment facts` lists.", callback=_fact_table)]
FactIds = Annotated[list[str] | None, typer.Argument(help="The ids of one or more of its facts.")]
Session = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="A whole session, in the place of facts. May be repeated.")
]
User = Annotated[str | None, typer.Option(metavar="ID", help="A person's sessions, by user id or e-mail address.")]
Repo = Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="A repository, with its sessions.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept in the log.")]


def _subject(
    table: str | None, fact_ids: list[str] | None, sessions: list[str] | None, *others: str | None
) -> tuple[str, list[str]]:
    """What the records name. `others` are a user and a repository."""
    from sediment_assets.facts.catalog import GROUPS

    groups = (sessions, *([] if name is None else [name] for name in others))
    match [pair for pair in ((table, fact_ids), *zip(GROUPS, groups, strict=True)) if pair[1]]:
        case [(str(kind), list(names))] if table in (None, kind):
            return kind, list(dict.fromkeys(name.strip() for name in names))
    raise typer.BadParameter("give a table and a fact's id, or one of --session, --user and --repo")


def _print_holders(store: "Store", table: str, fact_ids: list[str]) -> None:
    from sediment_assets.engine.quarantine.lineage import holders

    builds, current, bundles, exports = holders(store, table, fact_ids)
    if builds:
        rows = (
            (*names, "yes" if pinned else "", ", ".join(tables) or "read, not cited")
            for *names, pinned, tables in builds
        )
        print_table(["earlier build", "generation", "pinned", "held in"], rows)
        print("`sediment gc --apply` drops those that hold a quarantined fact and are not pinned")
    if current:
        print(f"current/ holds it in: {', '.join(current)}")
    if bundles:
        print_table(["bundle to withdraw", "from build"], bundles.items())
    if exports:
        found = ((*names, "holds it" if certain else "may quote it") for *names, certain in exports)
        print_table(["export to withdraw", "made at", "from build", ""], found)
    if not (builds or current or bundles or exports):
        print("no build, bundle or export holds it")


def _quarantine(store: "Store", table: str, fact_ids: list[str], name: str, reason: str, ahead: bool = False) -> None:
    from sediment_assets.ingest.quarantine import record_action

    revision, withdrawn = record_action(store, "quarantine", table, fact_ids, reason, ahead=ahead)
    print(f"quarantined {printable(name)}; the quarantine revision is now {revision}")
    print(f"rows withdrawn from current/: {counted(withdrawn)}")
    _print_holders(store, table, fact_ids)


@app.command()
def quarantine(
    reason: Reason,
    table: FactTable = None,
    fact_ids: FactIds = None,
    session: Session = None,
    user: User = None,
    repo: Repo = None,
    ahead: Annotated[bool, typer.Option("--ahead", help="Allow an id that has not arrived yet.")] = False,
) -> None:
    """Hide facts, or all of a session, person or repository, from `current/` and later builds. Nothing is erased."""
    kind, names = _subject(table, fact_ids, session, user, repo)
    told = f"{kind} {', '.join(names)}" + ("" if table else ", with the facts that are yet to arrive")
    _quarantine(open_store("create" if ahead else "fail"), kind, names, told, reason, ahead)


@app.command()
def release(
    reason: Reason,
    table: FactTable = None,
    fact_ids: FactIds = None,
    session: Session = None,
    user: User = None,
    repo: Repo = None,
) -> None:
    """Lift a quarantine, from the next build on. A fact that another one covers too stays hidden."""
    from sediment_assets.ingest.quarantine import record_action

    kind, names = _subject(table, fact_ids, session, user, repo)
    revision, _ = record_action(open_store(), "release", kind, names, reason)
    print(f"released {kind} {printable(', '.join(names))}; the quarantine revision is now {revision}")


@app.command()
def holders(
    table: FactTable = None,
    fact_ids: FactIds = None,
    session: Session = None,
    user: User = None,
    repo: Repo = None,
    as_json: Json = False,
) -> None:
    """Say which builds, bundles and exports hold a fact, or any of a session, person or repository."""
    from sediment_assets.engine.quarantine import lineage as holders

    kind, names = _subject(table, fact_ids, session, user, repo)
    if as_json:
        print_json(holders.holders(open_store(), kind, names).as_json())
    else:
        _print_holders(open_store(), kind, names)


@app.command()
def quarantine_log(
    tail: Annotated[int, typer.Option(min=0, help="How many of the newest records to show.")] = 20,
    everything: Annotated[bool, typer.Option("--all", help="Show every record.")] = False,
    as_json: Json = False,
) -> None:
    """List quarantines and releases, oldest first."""
    from sediment_assets.facts.catalog import QuarantineRecord
    from sediment_assets.shapes.codec import json_writer

    log = open_store().facts().log
    shown = log if everything else log.tail(tail)
    if as_json:
        for line in map(json_writer(QuarantineRecord), shown.iter_rows(named=True)):
            print(line)
    else:
        columns = ["revision", "recorded_at", "action", "fact_table", "fact_id", "reason"]
        print_table(columns, shown.select(columns).iter_rows())


@app.command()
def quarantine_inference_calls(
    reason: Reason,
    session_id: Annotated[str | None, typer.Option(help="Only this session's calls.")] = None,
    provider: Annotated[str | None, typer.Option(help="Only this gateway's calls.")] = None,
    between: Annotated[
        tuple[str, str] | None, typer.Option(metavar="FROM TO", help="Only calls in this span, both ends included.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Allow a run with no filter.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Write the records. Without it, only count.")] = False,
) -> None:
    """Hide every call that passes the filters."""
    from typing import get_args

    from sediment_assets.ingest.quarantine import matching_calls
    from sediment_assets.shapes.scalars import GatewayProvider

    if session_id is None and provider is None and between is None and not everything:
        raise typer.BadParameter("give --session-id, --provider or --between, or --all for every call")
    if provider not in (None, *get_args(GatewayProvider)):
        raise typer.BadParameter(f"--provider must be one of {', '.join(get_args(GatewayProvider))}")
    store = open_store()
    calls = matching_calls(store, session_id, provider, between and (parse_time(between[0]), parse_time(between[1])))
    if apply:
        _quarantine(store, "inference_calls", calls, f"{len(calls)} calls", reason)
    else:
        print(f"{len(calls)} calls match; nothing was written (add --apply to quarantine them)")
