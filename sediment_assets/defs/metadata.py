"""What the UI shows of a table: its columns, counts and versions, and never its rows."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.engine.build import Build
from sediment_assets.engine.generations import Snapshot, TableVersion
from sediment_assets.engine.publishing.files import generation_table
from sediment_assets.explain.why.reasons import Account, account
from sediment_assets.policy.naming import policy_name
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.sessions.openings import openings

DELTA_VERSION, DATA_VERSION = "delta_version", "dagster/data_version"
ACCOUNTED_CALLS = 20_000
"""Saying why each call is not in a table reads the whole history, so a build does it only up to this."""


def _columns(shape: type[Shape], prefix: str = "") -> Iterator[dg.TableColumn]:
    for name, dtype in schema_of(shape).items():
        field = shape.model_fields[name]
        yield dg.TableColumn(prefix + name, dtype.base_type().__name__, field.description)
        if name == "metadata" and isinstance(field.annotation, type):  # most of a training row is in there
            yield from _columns(field.annotation, f"{name}.")


def columns(shape: type[Shape]) -> dict[str, Any]:
    return {"dagster/column_schema": dg.TableSchema(list(_columns(shape)))}


def stored(uri: str, version: int, rows: int) -> dict[str, Any]:
    return {"dagster/row_count": rows, "path": dg.MetadataValue.path(uri), DELTA_VERSION: version}


def of_build(snapshot: Snapshot) -> dict[str, Any]:
    return {"policy": policy_name(snapshot.policy), "build_id": snapshot.build_id}


def _in_words(found: Account) -> dict[str, str]:
    """An entry for each reason, since the UI hides longer text behind a link."""
    summary = f"It holds {found.held} of the build's {found.calls} calls."
    words = {"calls": "Its rows are not about calls." if found.held is None else summary}
    if found.empty_inputs:
        words["empty"] = f"These inputs are empty too: {', '.join(found.empty_inputs)}."
    for reason, meaning, count in found.left_out:
        key = f"left_out.{reason}"
        words[key] = f"{words.get(key, '')} {count}: {meaning}".strip()
    return words


def built(build: Build, table: TableVersion) -> dict[str, Any]:
    uri = generation_table(build.store, build.snapshot.generation, table.name).uri
    small = build.height(openings.name) <= ACCOUNTED_CALLS
    calls = _in_words(account(build, table.name)) if small else {"calls": "`sediment why` says what became of each."}
    return stored(uri, table.version, table.rows) | of_build(build.snapshot) | calls
