"""The record of exports: a row of `exports` for each, and under `exported/` the ids of what they held."""

from contextlib import suppress

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.frames import as_parquet
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Content, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import content_hash
from sediment_resources.delta import Table

FOLDER = "exported"


class ExportedFile(Shape):
    """One file of an export."""

    name: str = about("Its path in the destination.")
    sha256: str = about("The hash of its bytes.")


class ExportRecord(Shape):
    """A finished export."""

    exported_at: Time = about("When it was finished.")
    build_id: str = about("The build that it was made from.")
    destination: Content = about("The absolute path of its folder.")
    command: str = about("What followed `sediment export`, such as sft.")
    options: str = about("The arguments and options that shaped its files, as a JSON object.")
    tables: list[str] = about("The tables that it was made from.")
    rows: int = about("How many of their rows were chosen.")
    files: list[ExportedFile] = about("What it wrote, but for the card.")
    cited: str = about("The Parquet file in the lakehouse that lists the facts which those rows cite.")
    quotes: bool = about("Whether they have patches, tasks or feedback, which may quote a call that they do not cite.")


def exports_table(store: Store) -> Table:
    return Table(store.objects, "exports", schema_of(ExportRecord), append_only=True)


def scan_exports(store: Store) -> pl.LazyFrame:
    """Oldest first. The first export creates the table, and a reader must not."""
    table = exports_table(store)
    return table.scan().sort("exported_at") if store.objects.keys(table.path) else pl.LazyFrame(schema=table.schema)


def all_exports(store: Store) -> list[ExportRecord]:
    return [ExportRecord(**row) for row in scan_exports(store).collect().iter_rows(named=True)]


def save_cited(store: Store, facts: pl.DataFrame) -> str:
    content = as_parquet(facts)
    store.objects.put(key := f"{FOLDER}/{content_hash(content).hex()}.parquet", content)
    return key


def _order_key(build_id: str, table: str) -> str:
    return f"{FOLDER}/{build_id}-{table}.parquet"


def save_order(store: Store, build_id: str, table: str, rows: pl.DataFrame) -> None:
    """A table's files have its rows in another order than its exports, and only the code that made it knows that."""
    store.objects.put(_order_key(build_id, table), as_parquet(rows.select("row_id")))


def exported_order(store: Store, build_id: str, table: str) -> pl.DataFrame | None:
    with suppress(FileNotFoundError):
        return pl.read_parquet(store.objects.get(_order_key(build_id, table)))
    return None
