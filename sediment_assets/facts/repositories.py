"""Which repository each fact belongs to.

A repository's key is `id <provider> <host> <id>` if its forge identified it, `name <owner/name>` if it has only a
name, and `clone <host> <owner/name>` if it was imported. Keys sort in repository order.
"""

from collections.abc import Mapping

import polars as pl

from sediment_assets.facts.catalog import FACTS
from sediment_assets.frames import first_reason

TRIPLE = ["repository_provider", "repository_host", "repository_id"]
IDENTIFIED, LEGACY, CLONE = "id ", "name ", "clone "

identity_key = IDENTIFIED + pl.concat_str(TRIPLE, separator=" ")
own_key = pl.coalesce(identity_key, LEGACY + pl.col("repo"))
"""The key that a fact gives itself, which may not be the one that it resolves to."""
clone_key = CLONE + pl.concat_str("host", "repo", separator=" ")

_PULLS = ["pull_request_merges", "pull_request_revisions"]
MENTIONING = ["pushes", "ci_outcomes", "session_commit_observations", *_PULLS]
DECLINED = {
    "repository_identity_absent": "The fact names no repository.",
    "repository_identity_unresolved": "Only a name is known, and a repository with a forge's id has had that name.",
    "repository_identity_conflict": "The observation names another repository than the push that it cites.",
    "repository_source_absent": "The push that the observation cites is missing or quarantined.",
}
"""Why a fact belongs to no repository."""


def name_in(key: pl.Expr) -> pl.Expr:
    """The owner/name in a key; null if it is an identified one."""
    return key.str.extract("(?s)^(?:name|clone [^ ]+) (.*)")


def identity_of(key: pl.Expr) -> pl.Expr:
    """The RepositoryIdentity in a key; null unless it is an identified one."""
    words = key.str.strip_prefix(IDENTIFIED).str.splitn(" ", 3)
    identity = words.struct.rename_fields(["provider", "host", "repository_id"])
    return pl.when(key.str.starts_with(IDENTIFIED)).then(identity).alias("repository_identity")


def _mentions(facts: pl.DataFrame, table: str, side: str = "") -> pl.DataFrame:
    return facts.select(
        "org_id",
        "captured_at",
        *(pl.col(side + name).alias(name) for name in ["repo", *TRIPLE]),
        source_table=pl.lit(table),
        source_fact_id=FACTS[table].id_field,
        role=pl.lit(f"{side}repo"),
        **{name: name if name in facts else pl.lit(None, pl.String) for name in ("source_push_id", "session_id")},
    )


def mentions_in(facts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Given the tables of `MENTIONING`. A pull request mentions two repositories."""
    sides = [(table, "") for table in MENTIONING] + [(table, "head_") for table in _PULLS]
    return pl.concat(_mentions(facts[table], table, side) for table, side in sides)


def names_of(evidence: pl.DataFrame, renames: pl.DataFrame) -> pl.DataFrame:
    """Every name that an identified repository has had: `repository` and `repo`."""
    used = evidence.filter(pl.col("repository").str.starts_with(IDENTIFIED)).select("repository", "repo")
    renamed = (renames.select(repository=identity_key, repo=name) for name in ("old_repo", "new_repo"))
    return pl.concat([used, *renamed]).unique()


def all_names(repositories: pl.DataFrame, evidence: pl.DataFrame, renames: pl.DataFrame) -> pl.DataFrame:
    """Every name that any repository has had: `repository` and `repo`."""
    aliases = repositories.explode("aliases").select("repository", repo=name_in(pl.col("aliases")))
    return (
        pl.concat([repositories.select("repository", "repo"), aliases, names_of(evidence, renames)])
        .drop_nulls()
        .unique()
    )


def is_claimed(name: pl.Expr, evidence: pl.DataFrame, renames: pl.DataFrame) -> pl.Expr:
    """Whether an identified repository has had the name."""
    asserted = evidence.filter(identity_key.is_not_null())["repo"]
    return name.is_in(pl.concat([names_of(evidence, renames)["repo"], asserted]).unique().implode())


def resolve(mentions: pl.DataFrame, renames: pl.DataFrame) -> pl.DataFrame:
    """Add `repository` and `reason`, one of which is null. An observation takes its identity from its push."""
    sources = mentions.filter(source_table="pushes").select(
        source_push_id="source_fact_id", push_identity=identity_key, push_repo="repo"
    )
    own, inherited, pushed_as = identity_key, pl.col("push_identity"), pl.col("push_repo")
    cites_push, identified = pl.col("source_push_id").is_not_null(), own.is_not_null()
    mismatch = first_reason(
        repository_source_absent=cites_push & pushed_as.is_null() & identified,
        repository_identity_unresolved=cites_push & inherited.is_null() & identified,
        repository_identity_conflict=(own != inherited) | (inherited.is_null() & (pushed_as != pl.col("repo"))),
        repository_identity_absent=pl.col("repo") == "",
    )
    sound = pl.col("reason").is_null()
    rows = mentions.join(sources, on="source_push_id", how="left").with_columns(mismatch)
    rows = rows.with_columns(repository=pl.when(sound).then(pl.coalesce(own, inherited)))
    orphaned = pl.col("repository").is_null() & is_claimed(pl.col("repo"), rows, renames)
    rows = rows.with_columns(first_reason(pl.col("reason"), repository_identity_unresolved=orphaned))
    rows = rows.with_columns(repository=pl.when(sound).then(pl.coalesce("repository", LEGACY + pl.col("repo"))))
    return rows.drop("push_identity", "push_repo").sort("captured_at", "source_table", "source_fact_id", "role")


def aliased(evidence: pl.DataFrame, aliases: pl.DataFrame) -> pl.DataFrame:
    """Give the facts that have only a name the repository that the name stands for, if there is one."""
    bare = pl.col("repository").str.starts_with(LEGACY) | (pl.col("reason") == "repository_identity_unresolved")
    meant = pl.when(bare).then(own_key.replace_strict(aliases["alias"], aliases["repository"], default=None))
    return evidence.with_columns(
        repository=pl.coalesce(meant, "repository"), reason=pl.when(meant.is_null()).then("reason")
    )


def located(facts: pl.DataFrame, table: str, evidence: pl.DataFrame) -> pl.DataFrame:
    """The facts of a table, with their `repository` key, or null where they are declined."""
    id_field = FACTS[table].id_field
    keys = evidence.filter(source_table=table, role="repo").select("repository", **{id_field: "source_fact_id"})
    return facts.join(keys, on=id_field, maintain_order="left")


def keyed(
    rows: pl.DataFrame, repositories: pl.DataFrame, repository_evidence: pl.DataFrame, repository_renames: pl.DataFrame
) -> pl.DataFrame:
    """Add the `repository` of rows that have a `host` and a `repo`, and perhaps a `repository_id`.

    Without an id, it is the identified repository of that host that has had the name, else the clone, else the name.
    """
    key, place = pl.col("repository"), ["host", "repo"]
    given = pl.format(IDENTIFIED + "github {} {}", "host", "repository_id" if "repository_id" in rows else pl.lit(None))
    names = pl.concat(
        [
            names_of(repository_evidence, repository_renames),
            repositories.select(key, "repo"),
            rows.select(repository=given, repo="repo"),
        ]
    )
    hosted = names.with_columns(host=key.str.extract("^(?:id [^ ]+|clone) ([^ ]+) ")).drop_nulls()
    # Of two repositories that have had one name, the one with the higher id is the newer.
    owners = hosted.sort(key.str.starts_with(IDENTIFIED), key.str.len_bytes(), key).unique(place, keep="last")
    found = rows.join(owners, on=place, how="left", maintain_order="left")
    known, meant = repositories["repository"].implode(), pl.coalesce(given, key, LEGACY + pl.col("repo"))
    keys = repositories.select(key, alias=pl.concat_list(key, "aliases")).explode("alias").drop_nulls()
    cloned = clone_key.replace_strict(keys["alias"], keys["repository"], default=None)
    return found.with_columns(repository=pl.coalesce(pl.when(~meant.is_in(known)).then(cloned), meant))


def imported_clones(registrations: pl.DataFrame) -> pl.DataFrame:
    """The newest registration for each mirror's key, newest first, with the keys of all the `names` that it has had."""
    rows = registrations.sort("captured_at", "registration_id").with_columns(
        repository=pl.coalesce("mirror", clone_key)
    )
    names = clone_key.reverse().unique(maintain_order=True).reverse()
    return rows.group_by("repository").agg(pl.all().last(), names=names).sort("captured_at", "repository").reverse()


def forge_sources(pushes: pl.DataFrame, polled: pl.DataFrame) -> pl.DataFrame:
    """Where to fetch each mirror: the `clone_url` of its newest push, or else what its newest registration says."""
    fetched = pushes.filter(pl.col("repo") != "").sort("captured_at", "push_id").select("clone_url", repository=own_key)
    registered = polled.sort("captured_at", "registration_id").select(
        "clone_url", "default_branch", repository=identity_key
    )
    return pl.concat([registered, fetched], how="diagonal").unique("repository", keep="last").sort("repository")
