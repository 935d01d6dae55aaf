"""Commands that find secrets, and remove what must not stay."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from sediment_assets.cli.console import counted, print_json, print_table, printable
from sediment_assets.cli.options import Json, open_store

if TYPE_CHECKING:
    from sediment_assets.engine.lakehouse.store import Store
    from sediment_assets.erase.subjects import Subject

app = typer.Typer()
Reason = Annotated[str | None, typer.Option(help="Why. It is kept in the log.")]
Apply = Annotated[bool, typer.Option("--apply", help="Erase. Without it, only show what would go.")]
SHOWN_IDS = 10


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - SHOWN_IDS} more" if len(names) > SHOWN_IDS else ""
    return printable(", ".join(names[:SHOWN_IDS]) or "none") + more


def _erase(store: "Store", subject: "Subject | None", reason: str, apply: bool, ahead: bool, as_json: bool) -> None:
    from sediment_assets.erase.accounts import ALWAYS, account_of
    from sediment_assets.erase.erasing import erase, planned

    if subject and not apply:
        erasures = [planned(store, subject, reason).erasure]
    else:
        erasures = erase(store, subject, reason, ahead=ahead)
    accounts = [account_of(store, erasure, subject if erasure is erasures[-1] else None) for erasure in erasures]
    for key in (key for account in accounts for key in account.still_held):
        logging.getLogger("sediment").warning("%s still holds the text; change or delete it", store.objects.uri(key))
    if as_json:
        print_json({"applied": apply, "erasures": [account._asdict() for account in accounts]})
        return
    for account in accounts:
        verb = "lose the text" if account.kind == "text" else "go"
        print(f"erasure {printable(account.erasure)}: {printable(account.reason)}")
        print(f"facts that {verb}: {counted(account.facts)}")
        print(f"sessions that go whole: {_listed(account.sessions)}")
        print(f"sessions that lose a part: {_listed(account.partly)}")
        print(f"builds that go: {_listed(account.builds)}")
        print(f"pinned among them: {printable(', '.join(account.pinned) or 'none')}")
        print(f"kept bundles that go: {_listed(account.bundles)}")
        print(f"summaries in the memory store that {verb}: {_listed(account.memories)}")
        if account.waiting and not apply:
            print(f"{account.waiting} waiting deliveries are not counted; --apply takes them in first")
        print(f"it also reaches {ALWAYS}")
        print("it does not reach:", *(f"  {printable(place)}" for place in account.not_reached), sep="\n")
        if account.searched and not account.still_held:
            print("a search of every file of the lakehouse, apart from git's, finds the text nowhere")
    if not apply:
        print("nothing was changed (add --apply; it cannot be undone)")
    elif accounts:
        print(f"erased; the quarantine revision is now {store.facts().revision}, and `sediment build` builds it")
    else:
        print("no erasure is unfinished")


def _text(file: typer.FileBinaryRead) -> bytes:
    from sediment_assets.errors import InputError
    from sediment_assets.redaction.spelling import folded

    try:
        return folded(file.read().decode("utf-8-sig").strip())
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8; save it so") from None


@app.command()
def erase(
    call: Annotated[str | None, typer.Option(metavar="ID", help="A call, with those that send it again.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session, with its forks' copies.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="A person's sessions, by id or address.")] = None,
    text_file: Annotated[
        typer.FileBinaryRead | None, typer.Option(metavar="FILE", help="A file with the text; - for standard input.")
    ] = None,
    reason: Reason = None,
    apply: Apply = False,
    ahead: Annotated[bool, typer.Option("--ahead", help="Allow what has not arrived yet.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a call, a session, a person or a text for good. `--apply` alone finishes an erasure that was killed."""
    from sediment_assets.erase.subjects import Subject

    named = {"call": call, "session": session, "user": user}
    subjects = [Subject(kind, name.strip()) for kind, name in named.items() if name is not None]  # type: ignore[arg-type]
    subjects += [Subject("text", texts=(_text(text_file),))] if text_file else []
    if len(subjects) > 1 or not (subjects or (apply and not reason)) or any(not (s.name or s.texts) for s in subjects):
        raise typer.BadParameter("give one of --call, --session, --user and --text-file")
    if subjects and reason is None:
        raise typer.BadParameter("give --reason")
    _erase(open_store(), next(iter(subjects), None), reason or "", apply, ahead, as_json)


@app.command()
def scan(
    erase: Annotated[bool, typer.Option("--erase", help="Hand the finds to `sediment erase`.")] = False,
    only: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this find. May be repeated.")] = None,
    reason: Reason = None,
    apply: Apply = False,
    as_json: Json = False,
) -> None:
    """List the secrets that today's rules find in the stored facts, masked."""
    from sediment_assets.erase import scanning
    from sediment_assets.erase.reach import fault_in_names
    from sediment_assets.erase.subjects import Subject, fault_of
    from sediment_assets.errors import InputError

    if erase != (reason is not None) or (apply and not erase):
        raise typer.BadParameter("--erase needs --reason, and --reason and --apply need --erase")
    finds = scanning.scan(facts := (store := open_store()).facts())
    for unknown in sorted({*(only or ())} - {find.find_id for find in finds}):
        raise InputError(f"no find is called {unknown}; `sediment scan` lists them")
    finds = [find for find in finds if not only or find.find_id in only]
    if erase and finds:
        keyed, in_names = bool(store.settings.erasure_key), fault_in_names(facts, [find.text for find in finds])
        faults = {find.find_id: fault_of(find.text, keyed=keyed) or in_names.get(find.text) for find in finds}
        if texts := tuple(find.text for find in finds if not faults[find.find_id]):
            _erase(store, Subject("text", texts=texts), reason or "", apply, False, as_json)
        if left := [f"{name} ({fault})" for name, fault in faults.items() if fault]:
            raise InputError(f"{len(left)} of the {len(finds)} finds cannot be erased: {'; '.join(left)}")
    elif as_json:
        shown = ({"id": each.find_id, "rule": each.rule, "masked": each.masked} for each in finds)
        print_json([row | {"tables": f.tables, "sessions": f.sessions} for row, f in zip(shown, finds, strict=True)])
    elif finds:
        rows = ((f.find_id, f.rule, f.masked, counted(f.tables), _listed(f.sessions)) for f in finds)
        print_table(["find", "rule", "secret", "rows", "sessions"], rows)
        print("rotate them; `sediment scan --erase --reason TEXT` shows what erasing them would touch")
    else:
        print("no secret was found")
