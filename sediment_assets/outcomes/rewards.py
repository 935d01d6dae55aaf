"""The outcome of each pull request, and the reward of each session."""

from typing import get_args

import polars as pl

from sediment_assets.contracts.outcomes import LinkedPullRequest, OutcomeName, Revert
from sediment_assets.contracts.policy import RewardsPolicy
from sediment_assets.derive.frames import Derived, attach, derived, first_reason, packed, skipped
from sediment_assets.derive.pulls import PULL
from sediment_assets.derive.repositories import identity_of

OUTCOMES = get_args(OutcomeName)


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


def pr_outcomes(
    landings: pl.DataFrame,
    pull_reviews: pl.DataFrame,
    reverts: pl.DataFrame,
    session_links: pl.DataFrame,
    repositories: pl.DataFrame,
    rewards_policy: RewardsPolicy,
) -> Derived:
    """One row per pull request: merged clean or with changes, closed, reverted or open, with the evidence."""
    rows = attach(landings, pull_reviews, PULL)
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


def session_rewards(session_links: pl.DataFrame, pr_outcomes: pl.DataFrame, inference_calls: pl.DataFrame) -> Derived:
    """One row per session that is linked to a pull request, with the mean reward of those that are decided."""
    pairs = session_links.join(pr_outcomes.drop("commit_shas"), on=PULL).sort(
        "reward", "decided_at", "pr_number", "repository", descending=[False, True, True, False], nulls_last=True
    )
    reward = pl.col("reward")
    rows = pairs.group_by("session_id").agg(
        pl.col(*PULL, "repo", "repository_identity", "outcome", "link").first(),
        reward=reward.mean().round(6),
        decided=reward.count(),
        min_reward=reward.min(),
        pull_requests=packed(LinkedPullRequest),
    )
    models = inference_calls.group_by("session_id").agg(pl.col("model").drop_nulls().mode().min())
    unlinked = skipped(models.join(rows, on="session_id", how="anti"), "session", "no_pull_request")
    return derived(attach(rows, models, "session_id").sort("session_id"), unlinked)
