"""Pull requests and their reviews, as the forge reported them."""

from typing import Literal

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.outcome import ClosingIssue, PullRequestCommit, PullRequestReview
from sediment_assets.facts.repositories import keyed, located
from sediment_assets.frames import Derived, attach, derived, field_of_each, skipped
from sediment_assets.policy.policy import RewardsPolicy
from sediment_assets.shapes.scalars import Time
from sediment_assets.shapes.shape import Shape

_ENDS = ["repo", "head_ref", "head_sha", "base_ref", "base_sha"]
PULL = ["repository", "pr_number"]
_OF_THE_MOMENT = ("state", "closed_at")


def _latest_states(states: pl.DataFrame) -> pl.DataFrame:
    """One row for each `repository` and pull request, with the `state_ids` of all its states, the latest last.

    A merge is final. Other states go by the forge's clock, or by their capture if the source left it out.
    What the latest state does not give comes from the last one that does.
    """
    ordered = states.sort(
        pl.col("state") == "merged", pl.coalesce("updated_at", "captured_at"), "captured_at", "state_id"
    )
    # Reviews that were supplied before the merge may have been followed by others.
    supplied = (pl.col("reviews_supplied") & (pl.col("state") == pl.col("state").last())).any()
    rows = ordered.group_by(PULL).agg(
        pl.exclude(*PULL, *_OF_THE_MOMENT, "reviews_supplied").last(ignore_nulls=True),
        pl.col(_OF_THE_MOMENT).last(),
        reviews_supplied=supplied,
        state_ids="state_id",
    )
    return rows.sort(PULL)


class PullId(Shape):
    repository: str
    pr_number: int


class Described(PullId):
    """What the forge says of a pull request. It is null where no fact does."""

    repo: str | None
    title: str | None
    body: str | None
    base_ref: str | None
    commits: list[PullRequestCommit] | None
    reviews_supplied: bool | None
    state_ids: list[str] | None
    merge_id: str | None


class ReportedPull(Described):
    state: Literal["open", "closed", "merged"] | None
    author: str | None
    head_ref: str | None
    head_sha: str | None
    heads: list[str]
    base_sha: str | None
    merge_commit_sha: str | None
    closing_issues: list[ClosingIssue] | None
    created_at: Time | None
    updated_at: Time | None
    closed_at: Time | None
    merged_at: Time | None


@step(ReportedPull, scope="org")
def reported_pulls(
    pull_request_states: pl.DataFrame,
    pull_request_merges: pl.DataFrame,
    pull_request_revisions: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> Derived:
    """Each pull request that a fact names, with all its `heads`. Its `state` is null if only revisions were seen."""
    states = keyed(pull_request_states, repositories, repository_evidence, repository_renames)
    merges, revisions = (
        located(facts, table, repository_evidence).drop_nulls("repository").sort("captured_at", "head_sha")
        for table, facts in (
            ("pull_request_merges", pull_request_merges),
            ("pull_request_revisions", pull_request_revisions),
        )
    )
    # Later rows win, and a merge is final.
    seen = [
        revisions.select(*PULL, *_ENDS, updated_at="captured_at"),
        _latest_states(states).drop("org_id", "state_id", "captured_at"),
        merges.select(*PULL, *_ENDS, "merge_id", "merge_commit_sha", "merged_at", state=pl.lit("merged")),
    ]
    rows = pl.concat(seen, how="diagonal").group_by(PULL).agg(pl.all().last(ignore_nulls=True))
    heads = pl.concat(facts.select(*PULL, "head_sha") for facts in (states, revisions)).drop_nulls()
    return Derived(attach(rows, heads.group_by(PULL).agg(heads=pl.col("head_sha").unique().sort()), PULL).sort(PULL))


class KeyedReview(PullRequestReview):
    repository: str


@step(KeyedReview, scope="org")
def keyed_reviews(
    pull_request_reviews: pl.DataFrame,
    repositories: pl.DataFrame,
    repository_evidence: pl.DataFrame,
    repository_renames: pl.DataFrame,
) -> pl.DataFrame:
    """Each review, with the key of its repository."""
    return keyed(pull_request_reviews, repositories, repository_evidence, repository_renames)


class PullReview(PullId):
    review_ids: list[str]
    reviewed: bool
    changes_requested_by: list[str]
    comment_reviews: int
    pending_reviews: int
    follow_up_commits: int | None


@step(PullReview, scope="repository", skips={"pull_request_absent": "No fact tells of the review's pull request."})
def pull_reviews(keyed_reviews: pl.DataFrame, reported_pulls: pl.DataFrame, rewards_policy: RewardsPolicy) -> Derived:
    """What other people said of each pull request before it was decided."""
    pulls = reported_pulls.select(
        *PULL, "author", shas=field_of_each("commits", "sha"), decided_at=pl.coalesce("merged_at", "closed_at")
    )
    login, state = pl.col("reviewer").str.to_lowercase(), pl.col("state")
    ignored = [name.lower().removesuffix("[bot]") for name in rewards_policy.ignored_reviewers]
    is_bot = pl.col("reviewer_is_bot") & (not rewards_policy.count_bot_reviews)
    aside = pl.any_horizontal(
        is_bot,
        login.str.strip_suffix("[bot]").is_in(ignored),
        login == pl.col("author").str.to_lowercase(),
        pl.col("submitted_at") > pl.col("decided_at"),
    )
    counts = ~aside.fill_null(False) & (state != "pending")
    places = pulls.select(*PULL, commit_sha="shas", later=pl.int_ranges(pl.col("shas").list.len()).list.reverse())
    rows = (
        attach(keyed_reviews.join(pulls, on=PULL), places.explode("commit_sha", "later"), [*PULL, "commit_sha"])
        .group_by(PULL)
        .agg(
            review_ids=pl.col("review_id").sort(),
            reviewed=counts.any(),
            changes_requested_by=login.fill_null("ghost").filter(counts, state == "changes_requested").unique().sort(),
            comment_reviews=(counts & (state == "commented")).sum(),
            pending_reviews=(state == "pending").sum(),
            follow_up_commits=pl.col("later").filter(counts).max(),
        )
    )
    stray = skipped(
        keyed_reviews.join(pulls, on=PULL, how="anti"), "review", "pull_request_absent", fact_id="review_id"
    )
    return derived(rows.sort(PULL), stray)
