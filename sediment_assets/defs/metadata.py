"""What the UI shows of a table: its columns, counts and versions, and never its rows."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from sediment_assets.engine.build import Build
from sediment_assets.engine.generations import TableVersion
from sediment_assets.engine.publishing.publish import generation_table
from sediment_assets.frames import tally
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape


def _columns(shape: type[Shape], prefix: str = "") -> Iterator[dg.TableColumn]:
    for name, dtype in schema_of(shape).items():
        field = shape.model_fields[name]
        yield dg.TableColumn(prefix + name, dtype.base_type().__name__, field.description)
        if name == "metadata" and isinstance(field.annotation, type):  # most of a training row is in there
            yield from _columns(field.annotation, f"{name}.")


def columns(shape: type[Shape]) -> dict[str, Any]:
    return {"dagster/column_schema": dg.TableSchema(list(_columns(shape)))}


def stored(uri: str, version: int, rows: int) -> dict[str, Any]:
    return {"dagster/row_count": rows, "dagster/uri": uri, "delta_version": version}


def built(build: Build, table: TableVersion) -> dict[str, Any]:
    skips = build.skips(table.name)
    uri = generation_table(build.store, build.snapshot.generation, table.name).uri
    details = {"skipped": skips.height, "skip_reasons": tally(skips), "build_id": build.snapshot.build_id}
    return stored(uri, table.version, table.rows) | details
