"""Folders that hold transcripts' text, which other users and git must not see."""

import os
import stat
from contextlib import suppress
from pathlib import Path

IGNORE_ALL = "# This folder holds the text of agents' transcripts.\n*\n"


def other_files(folder: Path) -> list[str]:
    """The names in a folder, without those that a system or an editor leaves in any."""
    names = (path.name for path in folder.glob("*"))
    return sorted(name for name in names if name == ".git" or not name.startswith((".", "lost+found")))


def make_private(folder: Path) -> bool:
    """Create a folder or close it, and have git ignore it. Says whether that has shut anyone out.

    A folder with the set-group-id bit is shared with its group on purpose, and stays so. So does another user's.
    """
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid():
        return False
    if not (folder / ".git").exists():
        with suppress(FileExistsError), (folder / ".gitignore").open("x") as file:
            file.write(IGNORE_ALL)
    mode = stat.S_IMODE(folder.stat().st_mode)
    closed = mode & ~(0o007 if mode & stat.S_ISGID else 0o077)
    if closed == mode or mode & stat.S_ISVTX:  # the sticky bit marks a folder of the whole system
        return False
    folder.chmod(closed)
    return True
