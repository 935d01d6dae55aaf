"""What a source declares, ours or a user's."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sediment_assets.facts.records import Reading, Source


class Workplace(NamedTuple):
    """Where a session worked, as its transcript says."""

    session_id: str
    folder: str
    branch: str | None = None
    origin: str | None = None
    commit: str | None = None


class Touch(NamedTuple):
    """An edit that was made or proposed. A relative `path` starts at the workplace's folder."""

    workplace: Workplace
    path: str
    added: list[str]
    time: datetime


@dataclass(frozen=True)
class Reader:
    """One format of file."""

    name: str
    recognises: Callable[[Source], bool]
    """Whether a file is of this format, by its `name` and its `head`."""
    read: Callable[[Source], Iterable[Reading]]
    folders: Callable[[], Iterable[Path]] = list
    """Where its agent keeps transcripts, whose names hold the `suffix`."""
    suffix: str = ".jsonl"
    workplaces: Callable[[Source], Iterable[Workplace | Touch]] = lambda _: ()
    """What tells which repository a transcript in those folders belongs to."""
    names: str = ""
    """In place of the suffix, a regular expression that is found in their paths within the folder."""

    def keeps(self, path: str) -> bool:
        return bool(re.search(self.names, path)) if self.names else self.suffix in Path(path).suffixes
