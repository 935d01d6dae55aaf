"""An imported clone, the forge's repository of its host and name, and facts that give only that name, as one.

An alias is a key that stands for another. The forge's key wins, so that rows carry its identity through renames.
"""

from collections.abc import Mapping

import polars as pl

from sediment_assets.engine.generations import MirrorState
from sediment_assets.facts.repositories import CLONE, IDENTIFIED, LEGACY, keyed

ALIASES = pl.Schema({"alias": pl.String, "repository": pl.String})


def clone_keys(mirrors: Mapping[str, MirrorState]) -> dict[str, str]:
    """The repository of each mirrored clone, under its mirror's key and under each name that it has had."""
    clones = ((key, state) for key, state in mirrors.items() if key.startswith(CLONE) and state.refs is not None)
    return {name: state.repository or key for key, state in clones for name in (key, *state.names)}


def find_aliases(clones: Mapping[str, str], evidence: pl.DataFrame, renames: pl.DataFrame) -> dict[str, str]:
    """Given `clone_keys`. A bare name that clones of two repositories share stands for neither."""
    places = [(key, clone, *key.split(" ", 2)[1:]) for key, clone in sorted(clones.items())]
    rows = pl.DataFrame(places, dict.fromkeys(["alias", "clone", "host", "repo"], pl.String), orient="row")
    key = pl.col("repository")
    found = keyed(rows, evidence.select(key, "repo", aliases=pl.concat_list(key)).clear(), evidence, renames)
    forge = pl.when(key.str.starts_with(IDENTIFIED)).then(key)
    found = found.with_columns(pl.coalesce(forge, forge.max().over("clone"), "clone"))
    names = found.filter(key.n_unique().over("repo") == 1).select(LEGACY + pl.col("repo"), key)
    return dict(found.filter(key != pl.col("alias")).select(*ALIASES).rows() + names.rows())


def as_frame(aliases: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame(sorted(aliases.items()), ALIASES, orient="row")
