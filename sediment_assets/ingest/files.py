"""Read users' files into an intake."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.records import About, Line, Reading, Source, Unreadable
from sediment_assets.ingest.intake import SHOWN_REJECTS, Intake, Summary
from sediment_assets.ingest.readers import outside_readers
from sediment_assets.ingest.upstream_database import move_in
from sediment_assets.sources.canonical import table_of
from sediment_assets.sources.codex.places import FOLDERS
from sediment_assets.sources.formats import open_reader
from sediment_assets.sources.lines import split_records
from sediment_assets.sources.lookalikes import is_sidecar
from sediment_assets.sources.table_rows import LOG, LOG_TABLE, REMEDY, TableRow
from sediment_resources.inputs import QUIET_SECONDS, InputFile, Readable, as_whole, find_files
from sediment_resources.objects import objects_at
from sediment_resources.postgres import is_database

log = logging.getLogger("sediment")


def _lines(file: Readable) -> Iterator[Line | Unreadable]:
    number = 0
    try:
        with file.open() as stream:
            for line in split_records(stream):
                number = (line if isinstance(line, Line) else line.line).number
                yield line
    except Exception as error:  # each decompressor and each store has errors of its own
        yield Unreadable("unreadable_file", f"cannot be read from here on: {error}", Line(number + 1, b""))


def _neighbours(file: Readable) -> list[Source]:
    """The files of its Codex home, whose threads point into one another, or else those that it was found with."""
    if not isinstance(file, InputFile):
        return []
    home = re.match(r"(.*[/\\])(?:archived_)?sessions[/\\]", file.name)
    roots = [objects_at(f"{home[1]}{name}") for name in FOLDERS] if home else [file.objects]
    others = (InputFile(root, key, named=True) for root in roots for key in root.keys(""))
    return [Source(other.name, _lines(other)) for other in others if ".jsonl" in other.key]


def _about(file: Readable) -> About:
    if isinstance(file, InputFile):
        return About(datetime.fromtimestamp(file.state[1], UTC))
    with suppress(KeyError, TypeError, ValueError):
        return About(datetime.fromisoformat((known := file.metadata())["created_at"]), str(known["session_id"]))
    return About()


def open_source(file: Readable) -> Source:
    quiet_since = datetime.now(UTC) - timedelta(seconds=QUIET_SECONDS)
    neighbours, about = partial(_neighbours, file), partial(_about, file)
    return Source(file.name, _lines(file), file.settled, quiet_since, neighbours, about=about, named=file.named)


def read_file(intake: Intake, file: Readable, through: Callable[[Iterator[Reading]], Iterable[Reading]] = iter) -> None:
    """Take in a file of any known format. `through` may add to, or filter, what its reader gives."""
    if not file.named and is_sidecar(file.name):
        return
    outside = outside_readers(*intake.store.settings.readers)
    readings, ignored = open_reader(open_source(file), outside), intake.summary.ignored.copy()
    if isinstance(readings, str):
        outcome, cause = "of unknown format", readings
    elif intake.add(file.name, through(readings)) or table_of(file.name):
        outcome, cause = "read", ""
    else:
        passed_over = ", ".join(list(intake.summary.ignored - ignored)[:3])
        outcome, cause = "without facts", f"passed over {passed_over}" if passed_over else "it holds no call or event"
    intake.summary.files[outcome] += 1
    if isinstance(readings, str) and file.named:
        intake.add(file.name, [Unreadable("unknown_format", cause, Line(1, b""))])
    elif cause and intake.summary.files[outcome] <= SHOWN_REJECTS:
        log.warning("%s gave nothing: %s", file.name, cause)


def in_load_order(files: Iterable[InputFile]) -> list[InputFile]:
    """Each file once, and the canonical ones last, by table."""
    order = {table: place for place, table in enumerate(LOGGED)}
    distinct = {file.name: file for file in sorted(files, key=lambda file: file.named)}
    return sorted(as_whole([*distinct.values()]), key=lambda file: order.get(table_of(file.name) or "", -1))


def ingest(store: Store, locations: Sequence[str]) -> Summary:
    """Store the facts in files, folders, S3 prefixes and Sediment's databases."""
    files = in_load_order(file for place in locations if not is_database(place) for file in find_files(place))
    intake, dumped = Intake(store), set[str]()

    def noting_dumps(readings: Iterator[Reading]) -> Iterator[Reading]:
        for reading in readings:
            if isinstance(reading, TableRow):
                dumped.add(reading.table)
            yield reading

    for url in filter(is_database, locations):
        move_in(intake, url)
    for number, file in enumerate(files, 1):
        log.info("reading file %d of %d", number, len(files))
        read_file(intake, file, noting_dumps)
    if dumped and LOG not in dumped | {table_of(file.name) for file in files}:
        log.warning("the dump has no %s: without that table, what Sediment hides is visible; %s", LOG_TABLE, REMEDY)
    return intake.flush()
