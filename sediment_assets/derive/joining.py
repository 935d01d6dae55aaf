"""An imported clone, the forge's repository of its host and name, and facts that give only that name, as one.

An alias is a key that stands for another. The forge's key wins, so that rows carry its identity through renames.
"""

from collections.abc import Iterable, Mapping

import polars as pl

from sediment_assets.derive.repositories import CLONE, IDENTIFIED, LEGACY, keyed

ALIASES = pl.Schema({"alias": pl.String, "repository": pl.String})


def find_aliases(mirrored: Iterable[str], evidence: pl.DataFrame, renames: pl.DataFrame) -> dict[str, str]:
    """A bare name that clones of two repositories share stands for neither."""
    places = [(key, *key.split(" ", 2)[1:]) for key in sorted(mirrored) if key.startswith(CLONE)]
    clones = pl.DataFrame(places, dict.fromkeys(["alias", "host", "repo"], pl.String), orient="row")
    key = pl.col("repository")
    found = keyed(clones, evidence.select(key, "repo").clear(), evidence, renames)
    found = found.with_columns(pl.when(key.str.starts_with(IDENTIFIED)).then(key).otherwise("alias"))
    names = found.filter(key.n_unique().over("repo") == 1).select(LEGACY + pl.col("repo"), key)
    return dict(found.filter(key != pl.col("alias")).select(*ALIASES).rows() + names.rows())


def as_frame(aliases: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame(sorted(aliases.items()), ALIASES, orient="row")
