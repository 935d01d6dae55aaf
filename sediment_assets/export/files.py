"""Write training rows and reports as files. No file is replaced or removed unless we wrote it."""

import filecmp
import hashlib
import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from sediment_assets.engine.build import Build
from sediment_assets.errors import InputError
from sediment_assets.export.cards import carded_hashes
from sediment_assets.export.progress import Progress
from sediment_resources.drafts import draft_in

DRAFT = ".export-"
DRAFTED = r"out|(out/)?(\w+(\.train|\.eval)?\.(jsonl|parquet)|card(-\w+)?\.md|environment\.yaml|compatibility\.json)"
HEAD_BYTES = 2**20
log = logging.getLogger("sediment")


def _split_files(build: Build, table: str | None, stem: str) -> dict[str, Iterable[str]]:
    """A file for each side of the holdout, or one for all the rows if nothing is held out."""
    files: dict[str, Iterable[str]] = dict.fromkeys([f"{stem}.train.jsonl", f"{stem}.eval.jsonl", f"{stem}.jsonl"], ())
    if table is None:
        return files
    rows, render = build.rows(table), build.renderer(table)
    progress = Progress(table, rows.height)
    if not holds_out(build):
        return files | {f"{stem}.jsonl": progress.over(render.lines(rows))}
    return files | {
        f"{stem}.{side}.jsonl": progress.over(render.lines(rows.filter(split=side))) for side in ("train", "eval")
    }


def holds_out(build: Build) -> bool:
    return build.snapshot.policy.split.eval_fraction > 0


def table_files(build: Build, tables: Mapping[str, str | None]) -> dict[str, Iterable[str]]:
    """The files of an export, given the table of each file stem. A stem without one only clears its older files."""
    return {name: lines for stem, table in tables.items() for name, lines in _split_files(build, table, stem).items()}


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()


def _draft(file: Path, lines: Iterable[str]) -> int:
    count = 0
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
        for line in lines:
            count += 1
            stream.write(line.encode() + b"\n")
    return count


def _not_ours(file: Path) -> InputError:
    return InputError(f"{file} is not as sediment wrote it, and so is not replaced; move it, or write elsewhere")


def hashes_on(card: Path) -> dict[str, str] | None:
    """The SHA-256 of each file that a card names. None if there is no card of ours."""
    return carded_hashes(_head(card)) if _is_plain(card) else None


def _exported(folder: Path, card: str) -> set[str]:
    """The files of an earlier export: its card, and those that still have the hash that the card gives."""
    if (hashes := hashes_on(folder / card)) is None:
        return set()
    return {card} | {name for name in hashes if _is_plain(folder / name) and _sha256(folder / name) == hashes[name]}


def replace_export(folder: Path, contents: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """Write an export, whose last file is its card, in place of an earlier one. Gives the lines of each file."""
    folder.mkdir(parents=True, exist_ok=True)
    *names, card = contents
    with draft_in(folder, DRAFT, DRAFTED) as drafts:
        counts = {name: count for name, lines in contents.items() if (count := _draft(drafts / name, lines))}
        ours = _exported(folder, card)
        for file in (folder / name for name in contents if name not in ours and os.path.lexists(folder / name)):
            if file.name not in counts:
                log.warning("%s stays, since it is not as sediment wrote it; it is no part of this export", file)
            elif not (_is_plain(file) and filecmp.cmp(file, drafts / file.name, shallow=False)):
                raise _not_ours(file)
        # In this order, whenever the command is killed, the card that is there vouches for each file that is there.
        for name in (*names, card):
            if name in ours:
                (folder / name).unlink(missing_ok=True)
        for name in (card, *names):
            if name in counts:
                (drafts / name).replace(folder / name)
    return counts


def replace_file(file: Path, lines: Iterable[str], mark: bytes) -> None:
    """Write one file, or none without lines. An earlier one of its kind is known by a pattern at its start."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with draft_in(file.parent, DRAFT, f"{DRAFTED}|{re.escape(file.name)}") as drafts:
        count = _draft(drafts / file.name, lines)
        head = _head(file) if _is_plain(file) else b""
        if os.path.lexists(file) and not (_is_plain(file) and (not head or re.match(mark, head))):
            raise _not_ours(file)
        if count:
            (drafts / file.name).replace(file)
        elif head:
            file.unlink()


def write_folder(out: Path, files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    """A new folder, which appears whole, or none without a file. Gives the SHA-256 of each file."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; this export needs a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    hashes = {}
    with draft_in(out.parent, DRAFT) as draft:
        for name, content in files:
            (file := draft / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o755 if file.suffix == ".sh" else 0o644)
            hashes[name] = hashlib.sha256(content).hexdigest()
        if hashes:
            draft.rename(out)
    return hashes
