"""The repositories that a user has opted in, and where each one's sessions go."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_config_path

from sediment_assets.errors import InputError
from sediment_resources.objects import Folder

INBOX = "inbox"
_SENDER = re.compile(r"\w[\w.@+=,-]*")


class Choice(NamedTuple):
    """It is kept whole, since a hook runs in an agent's environment, which a repository may have set."""

    path: str
    host: str
    repo: str
    lakehouse: str
    sender: str
    aws_profile: str | None = None
    aws_endpoint: str | None = None

    @property
    def prefix(self) -> str:
        return f"{self.lakehouse}/{INBOX}/{self.sender}"


def choices_file() -> Path:
    return user_config_path("sediment") / "sync.json"


def checked_sender(name: str) -> str:
    if not _SENDER.fullmatch(name):
        raise InputError(f"{name!r} cannot name a sender; give --as a name of letters, digits and .@+=,_-")
    return name


def read_choices() -> list[Choice]:
    """The newest first."""
    try:
        return [Choice(**entry) for entry in json.loads(choices_file().read_bytes())]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError) as error:
        raise InputError(f"{choices_file()} is damaged ({error}); remove it, and run `sediment sync add`") from None


def write_choices(choices: list[Choice]) -> None:
    text = json.dumps([choice._asdict() for choice in choices], indent=2)
    Folder(str(choices_file().parent)).put(choices_file().name, f"{text}\n".encode())
