"""Register a local clone, and read the transcripts that belong to it."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, starmap
from pathlib import Path

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.mirrors.clones import placed
from sediment_assets.facts.records import Line, Reading, Record
from sediment_assets.facts.repositories import imported_clones
from sediment_assets.ingest.files import in_load_order, read_file
from sediment_assets.ingest.intake import Intake, Summary
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import canonical, escape, fingerprint
from sediment_resources.inputs import InputFile
from sediment_resources.mirror.checkpoints import Checkpoints
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.origin import default_branch, name_of

log = logging.getLogger("sediment")


def registration_of(clone: Clone) -> Row:
    host, repo = name_of(clone)
    return {"host": host, "repo": repo, "default_branch": default_branch(clone), "path": str(clone.path)}


def _registrations(store: Store, registration: Row) -> Iterator[Record]:
    """A new registration, unless the mirror's latest one says the same."""
    latest = imported_clones(store.facts().visible("clone_registrations").collect()).drop("mirror")
    said = latest.rename({"repository": "mirror"}).select(*registration).to_dicts()
    if registration | {"path": escape(registration["path"])} not in said:
        now = datetime.now(UTC)
        fields = {"registration_id": f"clone:{fingerprint(registration, now.isoformat())}", "captured_at": now}
        yield Record("clone_registrations", registration | fields, Line(1, canonical(registration).encode()))


def author_link(session: str, author: str) -> Record:
    link = {"session_id": session, "user_id": author}
    return Record("session_authors", link | {"link_id": f"link:{fingerprint(link)}"}, Line(1, canonical(link).encode()))


def _behind_links(path: str, clone: str) -> Row:
    """Where a file lies that was reached through a link to one of the clone's folders."""
    with suppress(ValueError):  # a character that no path can hold
        real = (file := Path(path)).is_absolute() and Path(os.path.realpath(file.parent), file.name)
        if real and real.is_relative_to(clone) and not file.is_relative_to(clone):
            return {"real_path": str(real)}
    return {}


def with_links(readings: Iterator[Reading], registration: Row, linked: set[str]) -> Iterator[Reading]:
    """Link each session to the repository, unless it is among the `linked`."""
    for reading in readings:
        match reading:
            case Record("inference_calls", {"session_id": str(session)}, line) if session not in linked:
                linked.add(session)
                link = {"session_id": session, "host": registration["host"], "repo": registration["repo"]}
                fields = link | {"link_id": f"link:{fingerprint(link)}"}
                yield Record("session_repositories", fields, Line(line.number, canonical(link).encode()))
            case Record("developer_decisions", {"file_path": str(path), "raw": dict(raw)}):
                raw |= _behind_links(raw.get("real_path", path), registration["path"])
        yield reading


def read_transcripts(
    intake: Intake, registration: Row, transcripts: list[InputFile], checkpoints: Checkpoints | None
) -> Summary:
    """Store the transcripts' facts, and link each of their sessions to the repository."""
    files, linked = in_load_order(transcripts), set[str]()
    authors = checkpoints.authors() if checkpoints and checkpoints.copies else ()
    intake.add(registration["path"], starmap(author_link, authors))
    held, count = (checkpoints.transcripts(), len(checkpoints.copies)) if checkpoints else ((), 0)
    for number, file in enumerate(chain(files, held), 1):
        log.info("reading transcript %d of %d", number, len(files) + count)
        if file:
            read_file(intake, file, through=lambda readings: with_links(readings, registration, linked))
        else:
            intake.summary.files["repeated by a later checkpoint"] += 1
    return intake.flush()


def import_clone(
    store: Store, registration: Row, transcripts: list[InputFile], checkpoints: Checkpoints | None = None
) -> Summary:
    """Store the registration, and read the transcripts."""
    registration, intake = placed(store, registration), Intake(store)
    intake.add(registration["path"], _registrations(store, registration))
    return read_transcripts(intake, registration, transcripts, checkpoints)
