"""How well attributions agree with a file that says who wrote what."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from pydantic import ValidationError

from sediment_assets.errors import InputError, describe
from sediment_assets.facts.records import Source, Unreadable
from sediment_assets.shapes.scalars import Id, Sha
from sediment_assets.shapes.shape import Shape

UNITS = {"file": ["commit_sha", "file_path", "inference_call_id"], "session": ["commit_sha", "session_id"]}
"""The fields of a true link. The last is its author, which is null for a person."""


class _Truth(Shape):
    commit_sha: Sha
    file_path: str = ""
    inference_call_id: Id | None = None
    session_id: Id | None = None


def _truths(source: Source) -> Iterator[tuple[int, _Truth]]:
    for line in source.lines:
        if isinstance(line, Unreadable):
            raise InputError(f"{source.name}, line {line.line.number}: {line.detail}")
        try:
            yield line.number, _Truth.model_validate_json(line.text)
        except ValidationError as error:
            raise InputError(f"{source.name}, line {line.number}: {describe(error)}") from None


def read_truth(source: Source) -> pl.DataFrame:
    """The distinct links of a file, in the unit of its first line."""
    rows: list[dict[str, Any]] = []
    for number, truth in _truths(source):
        if not rows:
            fields = UNITS["file" if "inference_call_id" in truth.model_fields_set else "session"]
        if absent := set(fields) - truth.model_fields_set:
            forms = " or ".join(f"({', '.join(names)})" for names in UNITS.values())
            raise InputError(f"{source.name}, line {number}: it lacks {min(absent)}; all lines need {forms}")
        rows.append(truth.model_dump(include=set(fields)))
    if not rows:
        raise InputError(f"{source.name} is empty")
    return pl.DataFrame(rows, dict.fromkeys(fields, pl.String)).unique()


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def precision(attributions: pl.DataFrame, truth: pl.DataFrame) -> dict[str, Any]:
    """Only the commits that the truth names are scored. A fork's copy of a commit is the same commit."""
    links, authored = attributions.select(truth.columns).unique(), truth.drop_nulls()
    scored = links.join(truth, on="commit_sha", how="semi")
    right = scored.join(authored, on=truth.columns)
    return {
        "unit": "file" if "file_path" in truth else "session",
        "true_links": authored.height,
        "scored_links": scored.height,
        "right_links": right.height,
        "unscored_links": links.height - scored.height,
        "precision": _share(right.height, scored.height),
        "recall": _share(right.height, authored.height),
        "commit_recall": _share(right["commit_sha"].n_unique(), authored["commit_sha"].n_unique()),
    }
