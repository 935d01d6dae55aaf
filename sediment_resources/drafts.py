"""A hidden folder in which files are written before they move into place. None outlasts the next one beside it."""

import fcntl
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

LOCK = "sediment-draft.lock"
"""Marks a folder as a draft. Its writer holds a lock on it, which ends when that process does."""


def _locked(draft: Path, stack: ExitStack) -> IO[bytes]:
    lock = stack.enter_context((draft / LOCK).open("ab"))
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return lock


def _remove(draft: Path) -> None:
    """The mark goes last, so that a kill leaves nothing that cannot be told from the user's."""
    for path in draft.iterdir():
        if path.name != LOCK:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree(draft, ignore_errors=True)


def _is_draft(path: Path, prefix: str, names: str) -> bool:
    """One without the mark was cut short at once, or is of an earlier release: it is known by all that it holds."""
    if path.is_symlink() or not path.is_dir():
        return False
    if (path / LOCK).exists():
        return True
    named = re.fullmatch(rf"{re.escape(prefix)}[a-z0-9_]{{8}}", path.name) and path.stat().st_mode & 0o777 == 0o700
    return bool(named) and all(re.fullmatch(names, str(inside.relative_to(path))) for inside in path.rglob("*"))


def sweep(folder: Path, prefix: str, names: str) -> None:
    """Remove the drafts whose writers were killed."""
    for path in folder.glob(".*"):
        with suppress(OSError), ExitStack() as stack:  # its writer is alive, or it is another user's
            if _is_draft(path, prefix, names):
                _locked(path, stack)
                _remove(path)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, lambda caught, _: sys.exit(128 + caught)))
        yield


@contextmanager
def draft_in(folder: Path, prefix: str, names: str = "") -> Iterator[Path]:
    """An empty, private folder on the same file system. `names` is a pattern for the files that it may hold."""
    sweep(folder, prefix, names)
    with _unwinding_on_sigterm(), ExitStack() as stack:
        while True:
            draft = Path(tempfile.mkdtemp(prefix=prefix, dir=folder))
            with suppress(FileNotFoundError, BlockingIOError):  # another's sweep took it before it was locked
                if os.fstat(_locked(draft, stack).fileno()).st_nlink:
                    break
        stack.callback(_remove, draft)
        (content := draft / "out").mkdir(0o700)
        yield content
