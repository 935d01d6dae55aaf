"""The repositories, and which one each fact is about."""

from typing import Literal

import polars as pl

from sediment_assets.engine.services import Aliases, Mirrors
from sediment_assets.engine.table import Doubt, step
from sediment_assets.facts.repositories import (
    DECLINED,
    LEGACY,
    MENTIONING,
    aliased,
    identity_of,
    is_claimed,
    mentions_in,
    name_in,
    names_of,
    resolve,
)
from sediment_assets.frames import Derived, attach, derived, skipped
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.fields import RepositoryIdentity

_UNITS = {"pushes": "push", "ci_outcomes": "ci_outcome", "session_commit_observations": "observation"}
SKIPS = {
    "repository_identity_unresolved": DECLINED["repository_identity_unresolved"],
    "fetch_failed": Doubt(
        "The mirror could not be brought up to date, so its last good state was used, if it has one."
    ),
}


class Mention(Shape):
    org_id: str
    captured_at: Time
    repo: str
    repository_provider: str | None
    repository_host: str | None
    repository_id: str | None
    source_table: str
    source_fact_id: str
    role: Literal["repo", "head_repo"]
    source_push_id: str | None
    session_id: str | None
    reason: str | None
    repository: str | None


@step(Mention, scope="org", skips=DECLINED)
def repository_evidence(
    pushes: pl.DataFrame,
    ci_outcomes: pl.DataFrame,
    session_commit_observations: pl.DataFrame,
    pull_request_merges: pl.DataFrame,
    pull_request_revisions: pl.DataFrame,
    repository_renames: pl.DataFrame,
    aliases: Aliases,
) -> Derived:
    """Each mention of a repository in a fact, with the key that it resolves to or the reason why it has none."""
    facts = (pushes, ci_outcomes, session_commit_observations, pull_request_merges, pull_request_revisions)
    evidence = aliased(resolve(mentions_in(dict(zip(MENTIONING, facts, strict=True))), repository_renames), aliases)
    unit = pl.col("source_table").replace_strict(_UNITS, default="pull_request")
    return derived(evidence, skipped(evidence, unit, fact_id="source_fact_id"))


class Repository(Shape):
    repository: str
    repo: str
    mirrored: bool
    default_branch: str | None
    aliases: list[str]
    repository_identity: RepositoryIdentity | None


@step(Repository, scope="org", skips=SKIPS)
def repositories(
    repository_evidence: pl.DataFrame, repository_renames: pl.DataFrame, mirrors: Mirrors, aliases: Aliases
) -> Derived:
    """Each repository: its key, its name on derived rows, its identity, its `aliases`, and whether it has a mirror."""
    key = pl.col("repository")
    slug = name_in(key)
    orphaned = key.str.starts_with(LEGACY) & is_claimed(slug, repository_evidence, repository_renames)
    unnamed = pl.concat([repository_evidence.select(key), mirrors.filter("mirrored", ~orphaned).select(key)])
    names = pl.concat([names_of(repository_evidence, repository_renames), unnamed.with_columns(repo=slug).drop_nulls()])
    rows = names.group_by(key).agg(pl.col("repo").min()).join(mirrors.drop("error"), on="repository", how="left")
    rows = attach(rows, aliases.group_by(key).agg(aliases=pl.col("alias").sort()), "repository")
    return derived(
        rows.with_columns(identity_of(key), pl.col("mirrored").fill_null(False)).sort(key),
        skipped(mirrors.filter("mirrored", orphaned), "mirror", "repository_identity_unresolved"),
        skipped(mirrors.drop_nulls("error"), "mirror", "fetch_failed", detail="error"),
    )


def named(rows: pl.DataFrame, repositories: pl.DataFrame) -> pl.DataFrame:
    """Add the `repo` and `repository_identity` of each row's repository."""
    names = repositories.select("repository", "repo", "repository_identity")
    return rows.drop("repo", strict=False).join(names, on="repository", how="left", maintain_order="left")
