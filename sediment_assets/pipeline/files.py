"""Write training rows as JSON Lines files."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from sediment_assets.pipeline.build import Build
from sediment_assets.pipeline.publish import renderer


def _split_files(build: Build, table: str | None, stem: str) -> dict[str, Iterable[str]]:
    """A file for each side of the holdout, or one for all the rows if nothing is held out."""
    files: dict[str, Iterable[str]] = dict.fromkeys([f"{stem}.train.jsonl", f"{stem}.eval.jsonl", f"{stem}.jsonl"], ())
    if table is None:
        return files
    rows, render = build.rows(table), renderer(build, table)
    if not holds_out(build):
        return files | {f"{stem}.jsonl": render.lines(rows)}
    return files | {f"{stem}.{side}.jsonl": render.lines(rows.filter(split=side)) for side in ("train", "eval")}


def holds_out(build: Build) -> bool:
    return build.snapshot.policy.split.eval_fraction > 0


def table_files(build: Build, tables: Mapping[str, str | None]) -> dict[str, Iterable[str]]:
    """The files of an export, given the table of each file stem. A stem without one only clears its older files."""
    return {name: lines for stem, table in tables.items() for name, lines in _split_files(build, table, stem).items()}


def replace_files(folder: Path, contents: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """Replace the named files, and return the lines of each. One without lines is removed, so nothing stale stays."""
    folder.mkdir(parents=True, exist_ok=True)
    counts = dict.fromkeys(contents, 0)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as drafts:
        for name, lines in contents.items():
            with os.fdopen(os.open(Path(drafts, name), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                for line in lines:
                    counts[name] += 1
                    file.write(line.encode() + b"\n")
        for name, count in counts.items():
            if count:
                Path(drafts, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
    return {name: count for name, count in counts.items() if count}
