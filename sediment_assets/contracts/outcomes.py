"""What became of each pull request, and the reward of each session that worked on one."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import Identity, Split, Stamped
from sediment_assets.contracts.rlvr_rows import InstanceId, SegmentIndex, Turns
from sediment_assets.contracts.scalars import (
    CallId,
    Content,
    Count,
    Id,
    OrgId,
    PullNumber,
    Repo,
    SessionId,
    Sha,
    Share,
    Time,
)
from sediment_assets.contracts.sft_rows import RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.contracts.shape import Shape, Stamp, about

OutcomeName = Literal["merged_clean", "merged_with_changes", "closed_unmerged", "reverted", "open"]
LinkKind = Literal["commit", "origin_session_id", "edit", "similarity", "ticket"]
"""Strongest first."""
RevertForm = Literal["sha", "pull_request", "title", "inverse_diff"]
"""Most explicit first."""
Shortfall = Literal[
    "edit_refused",
    "reverted",
    "partly_reverted",
    "file_deleted",
    "closed_unmerged",
    "abandoned",
    "resolved_ci_failure",
    "mostly_not_shipped",
]

Outcome = Annotated[OutcomeName, about("What became of the pull request.")]
Reward = Annotated[float | None, about("The policy's value for the outcome; null while it is open.")]
UndoneShare = Annotated[Share, about("How much of it the reverts in force undo. Between 0 and 1, a partial revert.")]
Provisional = Annotated[bool, about("Whether it landed so lately that a revert is still likely to come.")]
DecidedAt = Annotated[Time | None, about("When it landed or was closed, if known.")]
Link = Annotated[
    LinkKind,
    about(
        "The strongest tie: an observed `commit`, an `origin_session_id` in the description, a commit matched to an "
        "`edit` or by `similarity`, or a `ticket` that the session's summary names."
    ),
]


class Revert(Shape, schema="derived-artifacts/revert/v1", own=True):
    """Something that undid a pull request, or part of it."""

    commit_sha: Sha | None = about("The reverting commit, if known.")
    pr_number: int | None = about("The reverting pull request, if there is one.")
    reverted_at: Time | None = about("When it landed, if known.")
    form: RevertForm = about("How it names what it undoes: by id, by number, by title, or only by its diff.")
    undone_share: Share = about("How much of the pull request it undid.")
    in_force: bool = about("False once it was reverted itself, or the same patch landed again.")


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
    landed_by: Literal["merge", "stack", "ancestry", "message", "patch"] | None = about(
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


class LinkedPullRequest(Shape, schema="derived-artifacts/linked-pull-request/v1", own=True):
    """A pull request of a session, and what ties them."""

    repo: Repo
    repository_identity: Identity
    pr_number: PullNumber
    outcome: Outcome
    reward: Reward
    undone_share: UndoneShare
    provisional: Provisional
    decided_at: DecidedAt
    link: Link
    commit_shas: list[Sha] = about("The commits behind a link by commit, edit or similarity, sorted.")
    tickets: list[int] = about("The tickets behind a link by ticket, sorted.")
    summary_ids: list[Id] = about("The summaries that name those tickets, sorted.")


class SessionReward(Shape, schema="derived-artifacts/session-reward/v1", own=True):
    """One session that is linked to a pull request. Its `pr_number` is the one with the lowest reward."""

    org_id: OrgId
    session_id: SessionId
    reward: float | None = about(
        "The mean reward of its decided pull requests; null while all are open, or if it is withheld."
    )
    decided: Count = about("How many of its pull requests have a reward.")
    min_reward: float | None = about("The lowest of those rewards.")
    repo: Repo
    repository_identity: Identity
    pr_number: PullNumber = about("Its pull request with the lowest reward; of equals, the latest.")
    outcome: Outcome
    link: Link
    model: Id | None = about("The model that wrote most of its edits; without any, that of most of its calls.")
    pull_requests: list[LinkedPullRequest] = about("A row for each of its pull requests, lowest reward first.")
    provenance: Annotated[Stamped, Stamp("1")]
    withheld: Shortfall | None = about("How its own work fell short, if that costs it the reward of a merge.")


class CallStanding(Shape, schema="derived-bundle/call-standing/v1", own=True):
    """What came of a call's work."""

    session_id: SessionId
    inference_call_id: CallId
    added_lines: Count = about("The lines that its edits added to a repository, as far as they can be followed.")
    surviving_lines: Count = about("Those that reached the default branch.")
    shortfall: Shortfall | None = about("Why it is no success; null if nothing speaks against it.")


class SessionStanding(Shape, schema="derived-bundle/session-standing/v1", own=True):
    """What came of a session's work."""

    session_id: SessionId
    surviving_share: Share | None = about("The share of its lines that reached the default branch; null without any.")
    shortfall: Shortfall | None = about("Why it is no success; null if nothing speaks against it.")


class UndoneCommit(Shape, schema="derived-bundle/undone-commit/v1", own=True):
    """A commit that was reverted."""

    repository: Id = about("Its repository's key.")
    commit_sha: Sha = about("The commit.")
    reason: Literal["reverted", "partly_reverted"] = about("Whether all was undone of the change that held it.")


class RunningCommit(Shape, schema="derived-bundle/running-commit/v1", own=True):
    """A commit with a CI run that has not ended."""

    commit_sha: Sha = about("The commit.")


class UndoneCall(Shape, schema="derived-bundle/undone-call/v1", own=True):
    """A call whose shipped edits were reverted."""

    session_id: SessionId
    inference_call_id: CallId
    reason: Literal["reverted", "partly_reverted"] = about("Whether all was undone of the change that held them.")


class OutcomeRolloutRow(Shape, schema="training-rows/outcome-rollout/v1", own=True):
    """One segment of a session, with the reward of its pull requests and that of CI."""

    instance_id: InstanceId
    org_id: OrgId
    session_id: SessionId
    segment_index: SegmentIndex
    turns: Turns
    outcome_reward: float = about("The mean reward of the session's decided pull requests.")
    ci_reward: float | None = about("1 if its last commit passed and its work stood, 0 if that failed; else null.")
    ci_commit_sha: Sha | None = about("That commit.")
    pull_requests: list[LinkedPullRequest] = about("The session's pull requests, lowest reward first.")
    recipe_id: Annotated[Literal["rlvr_outcome"], RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/outcome-rollout/v1.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[1], SCHEMA_VERSION]
