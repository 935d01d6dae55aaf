"""Tell that nothing is new, without loading a reader or running git."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sediment_assets.sync.choices import Choice
from sediment_resources.inputs import QUIET_SECONDS

_OF_THE_SHELL = ("PWD", "OLDPWD", "_")


def _files(place: str, quiet_before: float) -> Iterator[tuple[str, int, int, bool]]:
    """A place is a folder, or a database with its log of writes."""
    below = [f"{folder}/{name}" for folder, _, names in os.walk(place) for name in names]
    for path in below or [place, f"{place}-wal"]:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116  # a Path takes several times as long
            yield path, status.st_size, status.st_mtime_ns, status.st_mtime < quiet_before


def _places_named() -> list[tuple[str, str]]:
    """The variables that may move an agent's folder, or add a reader."""
    named = ((name, value) for name, value in os.environ.items() if name not in _OF_THE_SHELL)
    return sorted((name, value) for name, value in named if value.startswith(("/", "~")) or "SEDIMENT_" in name)


def stamp(folders: list[str], choices: list[Choice]) -> str:
    """It changes with any file in the agents' folders, as one goes quiet, and with the choices or the installation."""
    files = sorted(file for folder in folders for file in _files(folder, time.time() - QUIET_SECONDS))
    installed = Path(__file__).stat().st_mtime_ns
    return hashlib.sha256(ascii([files, choices, _places_named(), installed]).encode()).hexdigest()
