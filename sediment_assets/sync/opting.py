"""Opt a repository in, and out again."""

import os
from contextlib import suppress
from pathlib import Path

from sediment_assets.engine.lakehouse.opening import has_lakehouse
from sediment_assets.errors import InputError
from sediment_assets.sync.choices import Choice, checked_sender, read_choices, write_choices
from sediment_assets.sync.ledger import opened
from sediment_resources.mirror.clone import Clone, NoClone
from sediment_resources.mirror.origin import LOCAL, name_of
from sediment_resources.objects import Folder, objects_at
from sediment_resources.settings import Settings


def _is_of(choice: Choice, clone: Clone) -> bool:
    """The clones of one origin are one repository."""
    return choice.path == str(clone.path) or (choice.host != LOCAL and (choice.host, choice.repo) == name_of(clone))


def _address(clone: Clone) -> str:
    if not (address := "".join(clone.git.lines("config", "--default=", "--get", "user.email")).strip()):
        raise InputError("git has no user.email to name you by; give your name in the lakehouse with --as")
    return address.lower()


def opt_in(folder: Path, lakehouse: str | None, sender: str | None) -> Choice:
    clone, settings = Clone.at(folder), Settings(lakehouse=lakehouse) if lakehouse else Settings()
    objects = objects_at(settings.lakehouse)
    if isinstance(objects, Folder) and not has_lakehouse(settings):  # a bucket does not let a laptop look
        raise InputError(f"{objects.root} is not a lakehouse; name the team's with --to")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    aws = () if isinstance(objects, Folder) else (os.environ.get("AWS_PROFILE"), endpoint)
    choice = Choice(str(clone.path), *name_of(clone), objects.root, checked_sender(sender or _address(clone)), *aws)
    with opened() as ledger:
        replaced = [other for other in read_choices() if _is_of(other, clone)]
        write_choices([choice, *(other for other in read_choices() if other not in replaced)])
        for other in replaced:
            ledger.move(other.path, choice.path)
        ledger.look_again()
    return choice


def opt_out(name: str) -> list[Choice]:
    """By its owner/name, or the folder of a clone, which may be gone. What waits in the outbox stays here too."""
    with opened() as ledger:
        choices, folder = read_choices(), Path(name).expanduser().resolve()
        dropped = [choice for choice in choices if name.lower() == choice.repo or str(folder) == choice.path]
        with suppress(NoClone):
            dropped = dropped or [choice for choice in choices if _is_of(choice, Clone.at(folder))]
        if not dropped:
            raise InputError(f"{name} is not opted in; these are: {', '.join(c.repo for c in choices) or 'none'}")
        write_choices(kept := [choice for choice in choices if choice not in dropped])
        ledger.keep_only({choice.path for choice in kept})
    return dropped
