"""Facts about repositories: pushes, pull requests, CI runs and local clones."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from sediment_assets.facts.fact import CapturedAt, Fact, Key, Raw
from sediment_assets.shapes.scalars import (
    INTEGER,
    Branch,
    BranchOrEmpty,
    CIProvider,
    CIResult,
    CommitSha,
    Content,
    ForgeProvider,
    Host,
    Id,
    Label,
    Ordinal,
    OrgId,
    PullNumber,
    Repo,
    RepositoryId,
    SessionId,
    Sha,
    Slug,
    SlugOrEmpty,
    Time,
    WorkflowName,
    WorkflowPath,
    at_most,
)
from sediment_assets.shapes.shape import about

REASON_LIMIT = 4096

Forge = Annotated[ForgeProvider, about("The forge that reported it.")]
EventId = Annotated[Id | None, about("The id of the forge's delivery, if known.")]
CapturedRepo = Annotated[SlugOrEmpty, about("The repository's name at the time; empty if the source gave none.")]


class RepositoryFact(Fact):
    """A fact about a repository. It is identified if it has the forge's id, and legacy if it has a name alone."""

    schema_version: Annotated[Literal[1, 2], INTEGER] = about("Version 1 cannot carry a repository id.", default=2)
    repository_provider: ForgeProvider | None = about("The repository's forge.", default=None)
    repository_host: Host | None = about("The forge's host.", default=None)
    repository_id: RepositoryId | None = about("The forge's id, which a rename does not change.", default=None)

    @model_validator(mode="after")
    def _whole_identities(self) -> Self:
        for side in ("repository", "head_repository"):
            given = [vars(self).get(f"{side}_{part}") is not None for part in ("provider", "host", "id")]
            if any(given) and not all(given):
                raise ValueError(f"{side}_provider, {side}_host and {side}_id must be given together")
            if any(given) and self.schema_version == 1:
                raise ValueError(f"schema_version 1 cannot have a {side}_id")
        return self

    def repository(self, side: str = "") -> Key:
        """The identity of the repository (or with "head_", of a pull request's source), else its name."""
        identity = tuple(getattr(self, f"{side}repository_{part}") for part in ("provider", "host", "id"))
        return identity if all(identity) else (getattr(self, f"{side}repo"),)


class CIOutcome(RepositoryFact, schema="facts/ci-outcome/v3"):
    """How one attempt of a CI run ended."""

    id_field = "outcome_id"

    outcome_id: Id = about("The outcome's id.")
    org_id: OrgId
    provider: CIProvider = about("The CI system.")
    run_id: Id = about("The CI system's id for the run.")
    run_attempt: Ordinal | None = about("Which attempt this was, if known.", default=None)
    repo: CapturedRepo
    commit_sha: CommitSha
    branch: BranchOrEmpty = about("The branch that was tested.")
    result: CIResult = about("The result, in common terms.")
    workflow_name: WorkflowName = ""
    workflow_id: Id | None = about("The CI system's id for the workflow.", default=None)
    workflow_path: WorkflowPath = None
    run_url: Label | None = about("The run's page.", default=None)
    provider_result: Label | None = about("The result, in the CI system's terms.", default=None)
    error_type: Label | None = about("The CI system's class of error.", default=None)
    reason: Annotated[Content, at_most(REASON_LIMIT)] | None = about("Its explanation, redacted.", default=None)
    source_event_type: Label | None = about("The kind of event that reported it.", default=None)
    source_spec_version: Label | None = about("The version of that event's format.", default=None)
    source_event_id: EventId = None
    pr_number: Ordinal | None = about("The pull request that was tested, if any.", default=None)
    captured_at: CapturedAt
    raw: Raw = {}

    def natural_key(self) -> Key:
        return (self.provider, self.run_id, self.run_attempt, self.repository_provider, self.repository_host)

    def must_agree(self) -> Key:
        return (self.repository(), self.commit_sha, self.workflow_id, self.workflow_path)


class Push(RepositoryFact, schema="facts/push/v3"):
    """A ref that moved on the forge."""

    id_field = "push_id"

    push_id: Id = about("The push's id.")
    org_id: OrgId
    provider: Forge
    repo: CapturedRepo
    clone_url: Content = about("Where the repository can be fetched.")
    ref: Id = about("The ref's full name.")
    before_sha: Sha = about("Its old tip; all zeros for a new ref.")
    after_sha: Sha = about("Its new tip.")
    forced: bool = about("Whether history was rewritten.", default=False)
    captured_at: CapturedAt

    def natural_key(self) -> Key:
        return (self.repository(), self.ref, self.before_sha, self.after_sha)

    def must_agree(self) -> Key:
        return (self.provider,)


class PullRequestFact(RepositoryFact):
    """A pull request's two ends, at one moment."""

    org_id: OrgId
    provider: Forge
    repo: Repo
    pr_number: PullNumber
    head_repo: Slug = about("The repository that the changes come from.")
    head_repository_provider: ForgeProvider | None = about("That repository's forge.", default=None)
    head_repository_host: Host | None = about("That forge's host.", default=None)
    head_repository_id: RepositoryId | None = about("That forge's id for it.", default=None)
    head_ref: Branch = about("The branch with the changes.")
    head_sha: Sha = about("Its tip.")
    base_ref: Branch = about("The branch that is to receive them.")
    base_sha: Sha = about("Its tip.")


# A shape lists its last base's fields first, and these ids come before the pull request's fields.
class _WithMergeId(RepositoryFact):
    merge_id: Id = about("The merge's id.")


class _WithRevisionId(RepositoryFact):
    revision_id: Id = about("The revision's id.")


class PullRequestMerge(PullRequestFact, _WithMergeId, schema="facts/pull-request-merge/v3"):
    """A pull request at the moment of its merge."""

    id_field = "merge_id"

    merge_commit_sha: Sha = about("The commit that landed it.")
    merged_at: Time = about("When it was merged, by the forge's clock.")
    source_event_id: EventId = None
    captured_at: CapturedAt

    def natural_key(self) -> Key:
        return (self.repository(), self.provider, self.pr_number)

    def must_agree(self) -> Key:
        return (self.head_sha, self.base_sha, self.merge_commit_sha, self.repository("head_"))


class PullRequestRevision(PullRequestFact, _WithRevisionId, schema="facts/pull-request-revision/v3"):
    """A pull request after it was opened or pushed to."""

    id_field = "revision_id"

    previous_head_sha: Sha | None = about("The tip that this one replaced, if any.", default=None)
    source_event_id: EventId = None
    captured_at: CapturedAt

    def natural_key(self) -> Key:
        return (self.repository(), self.provider, self.pr_number, self.head_sha, self.base_sha)

    def must_agree(self) -> Key:
        return self.repository("head_")


class SessionCommitObservation(RepositoryFact, schema="facts/session-commit-observation/v3"):
    """A git note that named a session, seen on a pushed commit."""

    id_field = "observation_id"

    observation_id: Id = about("The observation's id.")
    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    session_id: SessionId
    source_push_id: Id = about("The push that brought the commit.")
    captured_at: CapturedAt

    def natural_key(self) -> Key:
        return (self.repository(), self.commit_sha, self.session_id)

    def must_agree(self) -> Key:
        return ()


class RepositoryRename(Fact, schema="facts/repository-rename/v1"):
    """A repository that got another name."""

    id_field = "rename_id"

    schema_version: Annotated[Literal[1], INTEGER] = about("The version of the payload.", default=1)
    rename_id: Id = about("The rename's id.")
    org_id: OrgId
    repository_provider: Forge
    repository_host: Host = about("The forge's host.")
    repository_id: RepositoryId = about("The forge's id for the repository.")
    old_repo: Slug = about("The name before.")
    new_repo: Slug = about("The name after.")
    source_event_id: EventId = None
    occurred_at: Time | None = about("When it was renamed, if the forge said.", default=None)
    captured_at: CapturedAt

    @model_validator(mode="after")
    def _two_names(self) -> Self:
        if self.old_repo == self.new_repo:
            raise ValueError("old_repo and new_repo must differ by more than letter case")
        return self

    def natural_key(self) -> Key | None:
        return (self.repository_provider, self.repository_host, self.source_event_id) if self.source_event_id else None

    def must_agree(self) -> Key:
        return (self.repository_id, self.old_repo, self.new_repo, self.occurred_at)


class CloneRegistration(Fact, schema="facts/clone-registration/v1", own=True):
    """A local clone that the operator imported. A mirror's latest registration says where to read it."""

    id_field = "registration_id"

    registration_id: Id = about("The registration's id.")
    org_id: OrgId
    host: Host = about("The host of the clone's origin; `local` if it has none.")
    repo: Repo
    default_branch: Branch = about("The branch that shipped work reaches.")
    path: Content = about("The clone's folder.")
    mirror: Id | None = about("The key of its mirror, which outlasts renames; null if its name gives it.", default=None)
    captured_at: CapturedAt


class RepositoryRegistration(Fact, schema="facts/repository-registration/v1", own=True):
    """A repository that the operator polled, as its forge described it. The latest one says where to fetch it."""

    id_field = "registration_id"

    registration_id: Id = about("The registration's id.")
    org_id: OrgId
    repository_provider: Forge
    repository_host: Host = about("The forge's host.")
    repository_id: RepositoryId = about("The forge's id for the repository.")
    repo: Repo
    default_branch: Branch = about("The branch that shipped work reaches.")
    clone_url: Content = about("Where the repository can be fetched.")
    captured_at: CapturedAt


class SessionRepository(Fact, schema="facts/session-repository/v1", own=True):
    """A session whose transcript was imported for a clone."""

    id_field = "link_id"

    link_id: Id = about("The link's id.")
    org_id: OrgId
    session_id: SessionId
    host: Host = about("The host in the clone's registration.")
    repo: Repo
    captured_at: CapturedAt

    def natural_key(self) -> Key:
        return (self.session_id, self.host, self.repo)


class SessionAuthor(Fact, schema="facts/session-author/v1", own=True):
    """Who committed a checkpoint of a session. A transcript names no person, and a quarantine of one needs this."""

    id_field = "link_id"

    link_id: Id = about("The link's id.")
    org_id: OrgId
    session_id: SessionId
    user_id: Id = about("The e-mail address of the commit's author.")
    captured_at: CapturedAt
