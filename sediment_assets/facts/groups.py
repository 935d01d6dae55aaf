"""The facts that an order about a whole session, person or repository stands for, whenever they arrived."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.facts.catalog import FACTS, GROUPS
from sediment_assets.facts.repositories import clone_key
from sediment_assets.facts.ties import Find

Stored = Callable[[str], pl.LazyFrame]
"""Gives a fact table with its hidden facts."""
_KINSHIP = "session_origins"
"""It stays visible, since it leads to the forks and subagents that send a hidden session's words again."""


class Members(NamedTuple):
    facts: pl.DataFrame
    """Their `fact_table` and `fact_id`."""
    names: dict[str, set[str]]
    """The values of `session_id`, `user_id` and `repo` that they go by."""


def _naming(find: Find, names: dict[str, set[str]]) -> Iterator[tuple[str, pl.LazyFrame]]:
    """Each table's facts that have one of the names. People's are taken in any letter case."""
    for table, shape in FACTS.items():
        for column, values in names.items():
            if values and column in shape.model_fields and table != _KINSHIP:
                key = pl.col(column).str.to_lowercase().alias("user") if column == "user_id" else column
                yield table, find(table, key, pl.Series(list(values)))


def _with_other_names(stored: Stored, repos: set[str]) -> set[str]:
    """Those that the same repository has had, at its forge or as a clone."""
    renamed = (
        stored("repository_renames").select(key=pl.concat_str("repository_host", "repository_id"), repo=name)
        for name in ("old_repo", "new_repo")
    )
    names = pl.concat(
        [*renamed, stored("clone_registrations").select("repo", key=pl.coalesce("mirror", clone_key))], how="diagonal"
    )
    return repos | {*names.filter(pl.col("repo").is_in(repos).any().over("key")).collect()["repo"]}


def members(orders: pl.DataFrame, find: Find, stored: Stored) -> Members:
    """`orders` have a `fact_table` and a `fact_id`. A session with any fact of a person or repository goes whole."""
    sessions, users, repos = ({*orders.filter(fact_table=kind)["fact_id"]} for kind in GROUPS)
    users, repos = {*map(str.lower, users)}, {*map(str.lower, repos)}
    names = {"user_id": users, "repo": repos and _with_other_names(stored, repos)}
    for table, rows in _naming(find, names):
        if "session_id" in FACTS[table].model_fields:
            sessions |= {*rows.select(pl.col("session_id").drop_nulls().unique()).collect().to_series()}
    names["session_id"] = sessions
    found = (
        rows.select(fact_table=pl.lit(table), fact_id=FACTS[table].id_field) for table, rows in _naming(find, names)
    )
    return Members(pl.concat([orders.clear().lazy(), *found]).unique(maintain_order=True).collect(), names)
