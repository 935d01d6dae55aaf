"""The check of a table's key."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.table import Check


def unique(*key: str) -> Check:
    def no_repeated_key(rows: pl.DataFrame) -> Iterator[str]:
        """No two rows are about the same thing."""
        keys = rows.select(key)
        for repeated in keys.filter(keys.is_duplicated()).unique().sort(key).iter_rows():
            yield f"has several rows for {' '.join(map(str, repeated))}"

    return no_repeated_key
