"""What became of each pull request."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import polars as pl

from sediment_assets.engine.table import table
from sediment_assets.facts.repositories import identity_of
from sediment_assets.frames import Derived, attach, field_of_each, first_reason, packed
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.shapes.scalars import Content, Count, Id, OrgId, PullNumber, Repo, Sha, Share, Time
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Identity, Stamped
from sediment_assets.tables.outcomes.landings import LandedBy
from sediment_assets.tables.outcomes.reported_pulls import PULL
from sediment_assets.tables.outcomes.reverts import Revert

OutcomeName = Literal["merged_clean", "merged_with_changes", "closed_unmerged", "reverted", "open"]
OUTCOMES = get_args(OutcomeName)

Outcome = Annotated[OutcomeName, about("What became of the pull request.")]
Reward = Annotated[float | None, about("The policy's value for the outcome; null while it is open.")]
UndoneShare = Annotated[Share, about("How much of it the reverts in force undo. Between 0 and 1, a partial revert.")]
Provisional = Annotated[bool, about("Whether it landed so lately that a revert is still likely to come.")]
DecidedAt = Annotated[Time | None, about("When it landed or was closed, if known.")]


class PullRequestOutcome(Shape, schema="derived-artifacts/pull-request-outcome/v1", own=True):
    """One pull request, what became of it, and the evidence."""

    org_id: OrgId
    repo: Repo
    repository_identity: Identity
    pr_number: PullNumber
    outcome: Outcome
    reward: Reward
    session_ids: list[Id] = about("The sessions that are linked to it, sorted.")
    title: Content | None = about("Its title, if the forge gave it.")
    source: Literal["forge", "history"] = about("Whether the forge reported it, or only a commit's subject did.")
    base_ref: str | None = about("The branch that was to receive it, if known.")
    landed_by: LandedBy | None = about(
        "What shows that it landed: its merge, that of the branch under it, its head on the branch, a commit's message "
        "that names it, or an equal patch. Null if it has not."
    )
    landed_commit_sha: Sha | None = about("The last commit of its landing, if known.")
    decided_at: DecidedAt
    commit_shas: list[Sha] = about("The commits of its branch and of its landing, sorted.")
    reviews_known: bool = about("Whether all its reviews were supplied. If not, merged_clean is an assumption.")
    unreviewed: bool = about("Whether it is known to have landed with no review by another person.")
    changes_requested_by: list[str] = about("Who asked for changes before it landed, sorted; ghost if deleted.")
    comment_reviews: Count = about("Reviews that only commented. They do not count.")
    pending_reviews: Count = about("Reviews that were never submitted. They do not count.")
    follow_up_commits: Count | None = about("Commits after the first reviewed one, if known. They do not count.")
    reverts: list[Revert] = about("Its reverts, in force or not, oldest first.")
    undone_share: UndoneShare
    provisional: Provisional
    as_of: Time | None = about("The time of the newest pull-request event or landed commit, in place of the clock.")
    state_ids: list[Id] = about("The states in which it was seen, the latest last.")
    review_ids: list[Id] = about("Its reviews, sorted.")
    merge_id: Id | None = about("The fact of its merge, if there is one.")
    provenance: Annotated[Stamped, Stamp("1")]


def _reverted(reverts: pl.DataFrame) -> pl.DataFrame:
    """A reverting pull request is listed once, though its description and its commits may all name the target."""
    reverter = pl.coalesce(pl.col("pr_number").cast(pl.String), "commit_sha")
    each = (
        reverts.drop_nulls("target_pr")
        .group_by("repository", "target_pr", by=reverter)
        .agg(
            pl.first("commit_sha", "pr_number", "form"),
            pl.max("reverted_at", "undone_share", "in_force", "total_share"),
        )
    )
    pulls = each.sort("reverted_at", "by").group_by("repository", "target_pr")
    return pulls.agg(reverts=packed(Revert), undone_share=pl.max("total_share")).rename({"target_pr": "pr_number"})


def reverted_by_a_revert_in_force(rows: pl.DataFrame) -> Iterator[str]:
    """A pull request counts as undone, in whole or in part, only if it lists a revert that still holds."""
    unfounded = rows.filter(pl.col("undone_share") > 0, ~field_of_each("reverts", "in_force").list.any())
    for repo, number in unfounded.select("repo", "pr_number").iter_rows():
        yield f"counts {repo}#{number} as undone, and lists no revert in force"


@table(
    PullRequestOutcome,
    scope="repository",
    whole=["repository_clocks"],
    order=["repo", *PULL],
    checks=[reverted_by_a_revert_in_force],
)
def pr_outcomes(
    landings: pl.DataFrame,
    pull_reviews: pl.DataFrame,
    reverts: pl.DataFrame,
    session_links: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_clocks: pl.DataFrame,
    rewards_policy: RewardsPolicy,
) -> Derived:
    """One row per pull request: merged clean or with changes, closed, reverted or open, with the evidence."""
    rows = attach(landings, pull_reviews, PULL).join(repository_clocks.select(pl.max("as_of")), how="cross")
    rows = attach(rows, _reverted(reverts), PULL)
    rows = attach(rows, session_links.group_by(PULL).agg(session_ids=pl.col("session_id").sort()), PULL)
    rows = attach(rows, repositories.select("repository", known_as="repo"), "repository")
    landed, known = pl.col("landed_by").is_not_null(), pl.col("reviews_supplied").fill_null(False)
    outcome = first_reason(
        reverted=landed & (pl.col("undone_share") == 1),
        merged_with_changes=landed & (pl.col("changes_requested_by").list.len() > 0),
        merged_clean=landed,
        closed_unmerged=pl.col("closed"),
    ).fill_null("open")
    values = {name: getattr(rewards_policy, name) for name in OUTCOMES if name != "open"}
    age = (pl.col("as_of") - pl.col("decided_at")).dt.total_days()
    rows = rows.with_columns(
        identity_of(pl.col("repository")),
        pl.col("comment_reviews", "pending_reviews", "undone_share").fill_null(0),
        pl.col("state_ids").fill_null([]),
        repo=pl.coalesce("known_as", "repo"),
        outcome=outcome,
        reward=outcome.replace_strict(values, default=None, return_dtype=pl.Float64),
        reviews_known=known,
        unreviewed=landed & known & ~pl.col("reviewed").fill_null(False),
        provisional=landed & (outcome != "reverted") & (age < rewards_policy.provisional_days).fill_null(True),
    )
    return Derived(rows.drop("body", "commits").sort("repo", *PULL))
