"""Facts that say what became of work: runs under way, pull requests, reviews, tickets and summaries of sessions."""

from typing import Annotated, Literal

from sediment_assets.facts.fact import CapturedAt, Fact
from sediment_assets.shapes.scalars import (
    Branch,
    CommitSha,
    Content,
    Host,
    Id,
    JsonObject,
    Ordinal,
    OrgId,
    PullNumber,
    Repo,
    RepositoryId,
    SessionId,
    Sha,
    Slug,
    Time,
)
from sediment_assets.shapes.shape import Shape, about

ForgeHost = Annotated[Host, about("The forge's host.")]
KnownRepositoryId = Annotated[RepositoryId | None, about("The forge's id for the repository, if the source gave it.")]
Login = Annotated[Id | None, about("The account's login; null if it was deleted or not given.")]
IsBot = Annotated[bool, about("Whether the source marks the account as a bot.")]


class CIStart(Fact, schema="facts/ci-start/v1", own=True):
    """A CI run that was seen waiting or at work. Until it has an outcome, its commit has not passed."""

    id_field = "start_id"

    start_id: Id = about("The fact's id.")
    org_id: OrgId
    run_id: Id = about("The CI system's id for the run.")
    commit_sha: CommitSha
    captured_at: CapturedAt


class PullRequestCommit(Shape, schema="facts/pull-request-commit/v1", own=True):
    """A commit on a pull request's branch."""

    sha: CommitSha
    message: Content = about("Its whole message, redacted.")


class ClosingIssue(Shape, schema="facts/closing-issue/v1", own=True):
    """An issue that a pull request says it closes."""

    repo: Repo
    number: Ordinal = about("The issue's number.")


class PullRequestState(Fact, schema="facts/pull-request-state/v1", own=True):
    """A pull request as a source showed it once. A later state supersedes it; a field that was not given is null."""

    id_field = "state_id"

    state_id: Id = about("The state's id.")
    org_id: OrgId
    host: ForgeHost
    repo: Repo
    repository_id: KnownRepositoryId = None
    pr_number: PullNumber
    state: Literal["open", "closed", "merged"] = about("Where it stands; `closed` means without a merge.")
    draft: bool | None = about("Whether it is a draft.", default=None)
    title: Content | None = about("Its title, redacted.", default=None)
    body: Content | None = about("Its description, redacted.", default=None)
    author: Login = None
    author_is_bot: IsBot = False
    created_at: Time | None = about("When it was opened.", default=None)
    updated_at: Time | None = about("When it last changed, by the forge's clock.", default=None)
    closed_at: Time | None = about("When it was closed or merged.", default=None)
    merged_at: Time | None = about("When it was merged.", default=None)
    merge_commit_sha: Sha | None = about("The commit that landed it; null unless it is merged.", default=None)
    head_ref: Branch | None = about("The branch with the changes.", default=None)
    head_sha: Sha | None = about("Its tip.", default=None)
    base_ref: Branch | None = about("The branch that is to receive them.", default=None)
    base_sha: Sha | None = about("Its tip.", default=None)
    commits: list[PullRequestCommit] | None = about("Its commits, oldest first.", default=None)
    closing_issues: list[ClosingIssue] | None = about("The issues that it closes.", default=None)
    reviews_supplied: bool = about("Whether the source gave all of its reviews, even if none.", default=False)
    captured_at: CapturedAt


class PullRequestReview(Fact, schema="facts/pull-request-review/v1", own=True):
    """A review in one state. One that was seen before and after its dismissal is two facts."""

    id_field = "review_id"

    review_id: Id = about("The fact's id.")
    org_id: OrgId
    host: ForgeHost
    repo: Repo
    repository_id: KnownRepositoryId = None
    pr_number: PullNumber
    reviewer: Login = None
    reviewer_is_bot: IsBot = False
    state: Literal["approved", "changes_requested", "commented", "dismissed", "pending"] = about("Its verdict.")
    submitted_at: Time | None = about("When it was submitted; null while it is pending.", default=None)
    commit_sha: Sha | None = about("The commit that was reviewed, if known.", default=None)
    captured_at: CapturedAt


class TicketVersion(Fact, schema="facts/ticket-version/v1", own=True):
    """A ticket (a GitHub issue) as a source showed it once. A later version supersedes it."""

    id_field = "ticket_version_id"

    ticket_version_id: Id = about("The version's id.")
    org_id: OrgId
    host: ForgeHost
    repo: Repo
    repository_id: KnownRepositoryId = None
    number: Ordinal = about("The ticket's number.")
    title: Content | None = about("Its title, redacted.", default=None)
    body: Content = about("Its description, redacted.")
    updated_at: Time | None = about("When it last changed, by the forge's clock.", default=None)
    captured_at: CapturedAt


class SessionSummary(Fact, schema="facts/session-summary/v1", own=True):
    """What a memory store says about a session. A later one with the same `document_id` supersedes it."""

    id_field = "summary_id"

    summary_id: Id = about("The fact's id.")
    org_id: OrgId
    session_id: SessionId
    document_id: Id = about("The summary's id in its store; the session's id if it has none.")
    summary: Content = about("Its text, redacted.")
    repo: Slug | None = about("The repository that its metadata names, if any.", default=None)
    tickets: list[Ordinal] = about("The ticket numbers that its metadata names.", default=[])
    metadata: JsonObject = about("Its metadata, redacted, without the keys that `rewards sync` writes.", default={})
    captured_at: CapturedAt
