"""The outcome of each pull request, and the reward of each session."""

from typing import get_args

import polars as pl

from sediment_assets.contracts.outcomes import LinkedPullRequest, OutcomeName, Revert
from sediment_assets.contracts.policy import RewardsPolicy
from sediment_assets.derive.frames import Derived, attach, derived, field_of_each, first_reason, packed, skipped
from sediment_assets.derive.pulls import PULL
from sediment_assets.derive.repositories import identity_of

CALL = "inference_call_id"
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


def _authors(inference_calls: pl.DataFrame, judged_edits: pl.DataFrame, attributions: pl.DataFrame) -> pl.DataFrame:
    """Each session's `model`: the one that wrote most of its lines, else won most files, else made most calls."""
    calls = inference_calls.select(CALL, "session_id", "model")
    calls = attach(
        calls, judged_edits.filter("applied").group_by(CALL).agg(pl.sum("added_lines"), edits=pl.len()), CALL
    )
    calls = attach(calls, attributions.group_by(CALL).agg(files=pl.n_unique("file_path")), CALL)
    work = ["added_lines", "edits", "files", "calls"]
    models = calls.with_columns(calls=1).group_by("session_id", "model").agg(pl.sum(*work))
    ranked = models.sort(pl.col("model").is_not_null(), *work, "model", descending=[False] * 5 + [True])
    return ranked.unique("session_id", keep="last").select("session_id", "model")


def session_rewards(
    session_links: pl.DataFrame,
    pr_outcomes: pl.DataFrame,
    session_standings: pl.DataFrame,
    inference_calls: pl.DataFrame,
    judged_edits: pl.DataFrame,
    attributions: pl.DataFrame,
) -> Derived:
    """One row per session that is linked to a pull request, with the mean reward of those that are decided.

    A merge earns nothing for a session whose own work fell short, unless the mean already counts that against it.
    """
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
    shortfall, outcomes = pl.col("shortfall"), field_of_each("pull_requests", "outcome")
    counted = (shortfall == "partly_reverted") | outcomes.list.contains(shortfall)
    rows = attach(rows, session_standings.select("session_id", shortfall), "session_id")
    rows = rows.with_columns(withheld=pl.when((reward > 0) & ~counted).then(shortfall)).drop("shortfall")
    rows = rows.with_columns(pl.when(pl.col("withheld").is_null()).then(pl.col("reward", "min_reward")))
    models = _authors(inference_calls, judged_edits, attributions)
    unlinked = skipped(models.join(rows, on="session_id", how="anti"), "session", "no_pull_request")
    withheld = skipped(rows.rename({"withheld": "reason"}), "session")
    return derived(attach(rows, models, "session_id").sort("session_id"), unlinked, withheld)
