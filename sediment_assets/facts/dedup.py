"""Decide which of a batch's facts are new. The first one stored wins, and a dropped one reserves no key."""

from collections.abc import Callable
from typing import Literal

import polars as pl

Verdict = Literal["stored", "redelivered", "conflict", "unsourced", "overtaken"]
Finder = Callable[[str, pl.Series], pl.LazyFrame]
"""Gives the stored rows of one table that have one of some values in a column."""
IDENTITY = ["repository_provider", "repository_host", "repository_id"]


def judge(batch: pl.DataFrame, stored: Finder, id_field: str, unsourced: pl.Series | None) -> list[Verdict]:
    """A verdict for each row, as if they had arrived one by one. `unsourced` marks rows that cannot be stored."""
    keys = [id_field, "natural_key", "agreement"]
    known = pl.concat(stored(key, batch[key].drop_nulls()).select(keys) for key in keys[:2]).collect()
    agreements = dict(zip(known[id_field], known["agreement"], strict=True))
    owners = dict(zip(known["natural_key"], known[id_field], strict=True))
    verdicts: list[Verdict] = []
    for fact_id, natural_key, agreement, refused in batch.select(*keys, refused=unsourced).iter_rows():
        matched = {fact_id, natural_key and owners.get(natural_key)} & agreements.keys()
        if refused:
            verdicts.append("unsourced")
        elif not matched:
            agreements[fact_id], owners[natural_key] = agreement, fact_id
            verdicts.append("stored")
        elif agreement is None or [agreements[match] for match in matched] == [agreement]:
            verdicts.append("redelivered")
        else:
            verdicts.append("conflict")
    return verdicts


def lacks_push(observations: pl.DataFrame, pushes: Finder) -> pl.Series:
    """Which observations name a repository id that no stored push of theirs has."""
    named = pushes("push_id", observations["source_push_id"].drop_nulls())
    sources = named.select(*IDENTITY, source_push_id="push_id", found=pl.lit(True)).collect()
    joined = observations.join(sources, on=["source_push_id", *IDENTITY], how="left", maintain_order="left")
    return joined["found"].is_null() & joined["repository_id"].is_not_null()


def overtaken(orders: pl.DataFrame, stored: pl.LazyFrame) -> pl.Series:
    """Which of Sediment's orders come after a later one for their fact was stored. Appended, they would undo it."""
    fact = ["fact_table", "fact_id"]
    latest = stored.group_by(fact).agg(latest=pl.max("source_revision")).collect()
    joined = orders.join(latest, on=fact, how="left", maintain_order="left")
    return (joined["source_revision"] < joined["latest"]).fill_null(False)
