"""One sync. What is new goes into the outbox first, so that it outlasts its transcript while the laptop is offline."""

import logging
from functools import cache
from typing import NamedTuple

from sediment_assets.errors import InputError
from sediment_assets.sync.choices import INBOX, Choice, read_choices
from sediment_assets.sync.ledger import Ledger, Waiting, opened
from sediment_assets.sync.news import stamp
from sediment_resources.objects import Bucket, Objects, objects_at

log = logging.getLogger("sediment")
CONNECT_SECONDS = 5


class Synced(NamedTuple):
    delivered: list[tuple[Waiting, Choice]]
    waiting: list[tuple[Waiting, Choice]]
    held: dict[str, str]
    """Why each transcript stays that has to do with an opted-in repository."""
    failures: dict[str, str]
    """By lakehouse."""


def _reached(choice: Choice) -> Objects:
    from sediment_resources.lakehouse import STAMP

    if not isinstance(objects := objects_at(choice.lakehouse), Bucket):
        objects.get(STAMP)  # or a share that is not mounted would be taken for an empty folder
        return objects
    import boto3
    from botocore.config import Config

    patience = Config(connect_timeout=CONNECT_SECONDS, retries={"mode": "standard", "total_max_attempts": 2})
    session = boto3.Session(profile_name=choice.aws_profile)
    objects.client = session.client("s3", endpoint_url=choice.aws_endpoint, config=patience)
    return objects


def _send(ledger: Ledger, outbox: list[tuple[Waiting, Choice]], synced: Synced) -> None:
    """A delivery is named by its content and only ever added, so sending it twice does no harm."""
    reached = cache(_reached)
    for number, (waiting, choice) in enumerate(outbox, 1):
        log.info("sending delivery %d of %d", number, len(outbox))
        try:
            if choice.lakehouse not in synced.failures:
                reached(choice).put(f"{INBOX}/{choice.sender}/{waiting.name}", ledger.content(waiting), replace=False)
        except Exception as error:  # each store has errors of its own
            synced.failures[choice.lakehouse] = str(error)
        if choice.lakehouse in synced.failures:
            synced.waiting.append((waiting, choice))
        else:
            ledger.remove(waiting)
            ledger.commit()
            synced.delivered.append((waiting, choice))


def sync(*, dry_run: bool = False, again: bool = False, ended: str | None = None) -> Synced:
    with opened(dry_run=dry_run) as ledger:
        if not (choices := read_choices()):
            raise InputError("no repository is opted in; run `sediment sync add REPO --to LAKEHOUSE`")
        by_path = {choice.path: choice for choice in choices}
        ledger.keep_only(set(by_path))
        if again:
            ledger.forget_deliveries()
        if ended or not (seen := ledger.note("seen")) or seen["stamp"] != stamp(seen["folders"], choices):
            from sediment_assets.sync.packing import pack_news

            pack_news(ledger, choices, ended)
        outbox = [(waiting, by_path[waiting.clones[0]]) for waiting in ledger.outbox()]
        synced = Synced([], outbox if dry_run else [], ledger.note("held"), {})
        if not dry_run:
            _send(ledger, outbox, synced)
    return synced
