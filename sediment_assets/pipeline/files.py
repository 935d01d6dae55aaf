"""Write training rows as JSON Lines files."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from sediment_assets.exports.render import Renderer

Contents = Mapping[str, Iterable[str]]
"""The lines of each file, by its name."""


def names_of(stem: str) -> list[str]:
    return [f"{stem}.train.jsonl", f"{stem}.eval.jsonl", f"{stem}.jsonl"]


def split_files(stem: str, rows: pl.DataFrame, renderer: Renderer, *, split: bool) -> dict[str, Iterator[str]]:
    """A file for each side of the holdout, or one for all the rows if nothing is held out."""
    parts = (
        [rows.filter(split="train"), rows.filter(split="eval"), rows.clear()] if split else [rows.clear()] * 2 + [rows]
    )
    return {name: renderer.lines(part) for name, part in zip(names_of(stem), parts, strict=True)}


def replace_files(folder: Path, contents: Contents) -> dict[str, int]:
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
