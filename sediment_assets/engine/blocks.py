"""Cut the sessions into blocks, and any rows into the slices of those blocks."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

WHOLE = "*"
"""Stands for the one block of what is not cut."""
REST = "-"
"""The block of the rows that no other has: those of no session or repository, or of one without calls or a mirror."""
SQUARE_FROM = 50
"""A call repeats those before it in its session. In a session of so many calls, that doubles their cost."""
_HASH_BITS, _DAY_BITS = 32, 22


def _cuts(keys: np.ndarray, before: np.ndarray, start: int, end: int, capacity: int) -> Iterator[int]:
    """Where the blocks of some sorted keys start. A block that is too heavy parts at the first bit that differs."""
    first, last = int(keys[start]), int(keys[end - 1])
    if first == last or before[end] - before[start] <= capacity:
        yield start
        return
    bit = (first ^ last).bit_length() - 1
    middle = int(keys.searchsorted(last >> bit << bit))
    yield from _cuts(keys, before, start, middle, capacity)
    yield from _cuts(keys, before, middle, end, capacity)


def session_blocks(sessions: pl.DataFrame, capacity: int) -> pl.DataFrame:
    """Each session's `block`, given its calls as `rows` and when it `started_at`.

    A block is a range of days, or a share of one day by hash. So a late fact changes one block, and shifts none.
    """
    day = pl.col("started_at").dt.epoch("d").cast(pl.Int64).clip(0, 2**_DAY_BITS - 1)
    key = day * 2**_HASH_BITS + (pl.col("session_id").hash() // 2 ** (64 - _HASH_BITS)).cast(pl.Int64)
    weight = pl.col("rows") * (1 + pl.col("rows") / SQUARE_FROM)
    rows = sessions.drop_nulls("session_id").select("session_id", key=key, weight=weight).sort("key", "session_id")
    keys, before = rows["key"].to_numpy(), np.concatenate([[0], rows["weight"].cum_sum()])
    starts = np.array([*_cuts(keys, before, 0, len(keys), capacity)] if len(keys) else [], int)
    names = pl.Series([f"{keys[start]:x}" for start in starts], dtype=pl.String)
    return rows.select("session_id", block=names.gather(starts.searchsorted(np.arange(len(keys)), "right") - 1))


def _placed(rows: pl.DataFrame, blocks: pl.DataFrame) -> pl.Series:
    column = blocks.columns[0]
    found = rows.select(pl.col(column).cast(pl.String)).join(blocks, on=column, how="left", maintain_order="left")
    return found["block"].fill_null(REST).alias("_block")


def places_in_blocks(
    rows: pl.DataFrame, blocks: pl.DataFrame, links: tuple[pl.DataFrame, Mapping[str, str]] | None = None
) -> dict[str, pl.Series]:
    """The places of each block's rows, in order. `blocks` has each value of the scope's column, and its `block`.

    With `links`, a row is in the block of each link that it matches, by its columns and theirs.
    """
    if links is None:
        placed = _placed(rows, blocks).to_frame().with_row_index("_place")
    else:
        linking, on = links
        wanted = linking.select(_placed(linking, blocks), **on).unique()
        placed = rows.select(*on).with_row_index("_place").join(wanted, on=[*on], nulls_equal=True).sort("_place")
    found = placed.group_by("_block").agg("_place")
    return dict(zip(found["_block"], found["_place"], strict=True))
