"""What the user sees: results on standard output; progress, warnings and the one error line on standard error."""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

PROGRESS_SECONDS = 2
_OUTSIDE_ERRORS = {
    *("sediment_resources", "pydantic_settings", "git"),
    *("deltalake", "_internal", "boto3", "botocore"),
    *("sqlalchemy", "psycopg2", "celery", "kombu", "redis"),
}
_READERS = {"polars", "pyo3_runtime", "pyarrow", "deltalake", "_internal", "json"}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: Any) -> str:
    """Users' text, unable to move the cursor or start a new line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


class _Stderr(logging.Handler):
    """Shows every warning, and a line of progress now and then once work takes long."""

    def __init__(self) -> None:
        super().__init__()
        self.shown = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print(f"warning: {printable(record.getMessage())}", file=sys.stderr)
        elif time.monotonic() - self.shown > PROGRESS_SECONDS:
            self.shown = time.monotonic()
            print(f"... {printable(record.getMessage())}", file=sys.stderr)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("sediment"), _Stderr()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def _naming_damage() -> Iterator[None]:
    """A library that trips over a damaged file seldom says which."""
    try:
        yield
    except BaseException as error:  # a panic of Polars is no Exception
        if type(error).__module__.partition(".")[0] in _READERS or isinstance(error, OSError):
            from sediment_assets.engine.lakehouse.damage import refuse_damage
            from sediment_assets.engine.lakehouse.store import Store
            from sediment_resources.errors import DamageError
            from sediment_resources.objects import Folder

            try:
                if isinstance((store := Store(read_only=True)).objects, Folder):
                    refuse_damage(store, read_all=not isinstance(error, OSError))
            except DamageError:
                raise
            except Exception:  # the first error says more
                pass
        raise


@contextmanager
def explained() -> Iterator[None]:
    """End with one line on a failure that is not a bug. SEDIMENT_DEBUG=1 shows the traceback instead."""
    try:
        with _naming_damage():
            yield
    except Exception as error:
        from sediment_assets.errors import InputError
        from sediment_resources.settings import without_credentials

        outside = type(error).__module__.partition(".")[0] in _OUTSIDE_ERRORS
        if os.environ.get("SEDIMENT_DEBUG") or not (outside or isinstance(error, InputError | OSError)):
            raise
        print(f"error: {printable(without_credentials(' '.join(str(error).splitlines())))}", file=sys.stderr)
        sys.exit(1)


def print_json(value: Any) -> None:
    print(json.dumps(value))


def print_table(columns: Iterable[str], rows: Iterable[Iterable[Any]], title: str | None = None) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    listed = [list(row) for row in rows]
    table = Table(box=SIMPLE_HEAD, title=title, title_justify="left", show_edge=False, pad_edge=False)
    for place, name in enumerate(columns):
        numeric = all(isinstance(row[place], int | float | None) for row in listed)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in listed:
        table.add_row(*("" if cell is None else printable(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "none"
