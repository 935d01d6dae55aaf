"""What a transcript says of where its session worked."""

from datetime import datetime
from typing import NamedTuple


class Workplace(NamedTuple):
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
