"""What is derived from facts: who wrote what, what CI said of it, and whole sessions."""

from typing import Annotated, Literal

from sediment_assets.contracts.agent_facts import DeveloperDecision
from sediment_assets.contracts.forge_facts import CIOutcome, SessionCommitObservation
from sediment_assets.contracts.messages import MessageRef, ToolCallPart
from sediment_assets.contracts.scalars import (
    CallId,
    CIProvider,
    CIResult,
    CommitSha,
    Content,
    Count,
    ForgeProvider,
    Host,
    Id,
    OrgId,
    Repo,
    RepositoryId,
    SessionId,
    Sha,
    Share,
    Slug,
    Time,
    WorkflowName,
    WorkflowPath,
)
from sediment_assets.contracts.shape import Shape, Stamp, Stored, about

AttributionSource = Literal["git_notes", "jaccard"]
CI_POLICY_DIGEST = "c3e845fa8d55cf0a7c5a0b4ad2f39c1dbfe1d237776fc825343cd6eb771035f9"
"""Names the fixed rules of CI resolution: a suspected flake has reliability 0, and any other run 1."""


class Provenance(Shape, schema="derived-artifacts/provenance/v1"):
    """What a row was derived under."""

    policy_version: str = about("The version of the derivation's rules.")
    quarantine_revision: Count = about("The length of the quarantine log.")
    policy_digest: str | None = about("The SHA-256 of the resolved policy, where one applies.")


class RepositoryIdentity(Shape, schema="derived-artifacts/repository-identity/v1"):
    """A repository as its forge knows it, under any name."""

    provider: ForgeProvider = about("The forge.")
    host: Host = about("The forge's host.")
    repository_id: RepositoryId = about("The forge's id for the repository.")


Stamped = Annotated[Provenance, about("What the row was derived under.")]
Identity = Annotated[RepositoryIdentity | None, about("The repository's identity; null if it has only a name.")]
Split = Annotated[Literal["train", "eval"], about("The side of the holdout, which follows from the session.")]
LinkSource = Annotated[AttributionSource, about("git_notes if a note ties the session to the commit, else jaccard.")]
ObservationIds = Annotated[list[Id], about("The observations that tie the session to the commit, sorted.")]
Observations = Annotated[list[SessionCommitObservation], about("The facts that tie the session to the commits.")]
Decisions = Annotated[list[DeveloperDecision], about("The decisions on the call, oldest first.")]
Verdict = Annotated[CIResult | None, about("passed or failed; null if there is no clear answer.")]
Reliability = Annotated[Share | None, about("0 for a suspected flake, else 1.")]
Flake = Annotated[bool, about("Whether attempts of one run both passed and failed.")]
SourceOutcomes = Annotated[list[Id], about("All the outcomes that were read, sorted.")]
NonVerdicts = Annotated[list[Id], about("Those that neither passed nor failed, sorted.")]


class Attribution(Shape, schema="derived-artifacts/attribution/v2"):
    """One changed file of one commit, and the call that wrote it."""

    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    file_path: str = about("The file.")
    inference_call_id: CallId
    session_id: SessionId
    similarity_score: Share = about("How alike the call's text and the file's added text are.")
    attribution_source: LinkSource
    provenance: Annotated[Stamped, Stamp("3")]
    repository_identity: Identity
    source_push_id: Id | None = about("The first push that brought the commit.")
    matched_by: Annotated[str, Stored.EXTRA] = about("What was compared: tokens, or the lines of an edit.")


class CIWorkflowResolution(Shape, schema="derived-artifacts/ci-workflow-resolution/v3"):
    """One CI run, over all its attempts."""

    provider: CIProvider = about("The CI system.")
    run_id: Id = about("Its id for the run.")
    workflow_id: Id | None = about("Its id for the workflow, if known.")
    workflow_name: WorkflowName
    workflow_path: WorkflowPath
    branch: str = about("The branch that was tested.")
    verdict: Verdict
    reliability: Reliability
    suspected_flake: Flake
    source_outcome_ids: SourceOutcomes
    verdict_outcome_id: Id | None = about("The last attempt that passed or failed.")
    non_verdict_outcome_ids: NonVerdicts


class CIResolution(Shape, schema="derived-artifacts/ci-resolution/v3"):
    """One commit, and what its CI runs say together."""

    org_id: OrgId
    repo: Repo
    commit_sha: CommitSha
    verdict: Verdict
    reliability: Reliability
    suspected_flake: Flake
    workflow_resolutions: list[CIWorkflowResolution] = about("Its runs.")
    source_outcome_ids: SourceOutcomes
    verdict_outcome_ids: list[Id] = about("The outcome that decided each run, sorted.")
    non_verdict_outcome_ids: NonVerdicts
    provenance: Annotated[Stamped, Stamp("2", CI_POLICY_DIGEST)]
    repository_identity: Identity


class SessionAbandonment(Shape, schema="derived-artifacts/session-abandonment/v1"):
    """A session whose accepted edits were never committed."""

    org_id: OrgId
    session_id: SessionId
    accepted_decisions: Count = about("Its accepted edits.")
    explicit_accepted_decisions: Count = about("Those that a person accepted.")
    last_decision_at: Time = about("Its last decision, from which the grace horizon runs.")
    as_of: Time = about("The time of the newest fact, which stands in for the clock.")
    provenance: Annotated[Stamped, Stamp("6")]


class AttributedCompletion(Shape, schema="derived-artifacts/attributed-completion/v4"):
    """An attribution with all its evidence; or, with `abandonment`, a call whose accepted edit was never committed."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    repo: Slug | None = about("The repository's name; null if abandoned.")
    commit_sha: Sha | None = about("The commit; null if abandoned.")
    file_path: str | None = about("The file; null if abandoned.")
    similarity_score: Share | None = about("The attribution's score; null if abandoned.")
    attribution_source: AttributionSource | None = about("The attribution's source; null if abandoned.")
    decisions: Decisions
    ci_outcomes: list[CIOutcome] = about("The commit's CI outcomes, by id.")
    provenance: Annotated[Stamped, Stamp("5")]
    split: Split
    abandonment: SessionAbandonment | None = about("Why the call counts as abandoned; null for an attribution.")
    session_commit_observations: Observations
    repository_identity: Identity
    source_push_id: Id | None = about("The first push that brought the commit.")


class SessionSplit(Shape, schema="derived-artifacts/session-split/v1", own=True):
    """One session's side of the holdout."""

    org_id: OrgId
    session_id: SessionId
    split: Split
    split_by: Id = about("The session whose id chose the side: itself, or the earliest of its relatives.")


class CommitRef(Shape, schema="derived-artifacts/commit-ref/v2"):
    """A commit in a repository."""

    repo: Repo
    commit_sha: CommitSha
    repository_identity: Identity


class Turn(Shape, schema="derived-artifacts/turn/v3"):
    """One call of a session, without the history that earlier turns hold."""

    new_messages: list[MessageRef] = about("What the request adds to the request before it.")
    completion: Content = about("The response's text and the strings of its tool arguments, a line each.")
    decisions: Decisions
    inference_call_id: CallId
    tool_calls: list[ToolCallPart] = about("The response's tool calls.")


class Rollout(Shape, schema="derived-artifacts/rollout/v4"):
    """One session from its first call to its commits."""

    org_id: OrgId
    session_id: SessionId
    segments: list[list[Turn]] = about("Its turns, in runs in which each request continues the one before.")
    commits: list[CommitRef] = about("Its commits, oldest first.")
    attribution_source: LinkSource
    terminal_outcomes: list[CIOutcome] = about("The CI outcomes of those commits.")
    provenance: Annotated[Stamped, Stamp("4")]
    split: Split
    session_commit_observations: Observations


class Skip(Shape, schema="derived-artifacts/skip/v1", own=True):
    """An input that gave no row, or a doubt about one that did. Ids that do not apply are null."""

    stage: str = about("The step that met it.")
    reason: str = about("What was wrong.")
    unit: str = about("What one row counts, such as a push, a commit or a call.")
    repository: str | None = about("The repository's key.")
    commit_sha: str | None = about("The commit.")
    file_path: str | None = about("The file.")
    session_id: str | None = about("The session.")
    inference_call_id: str | None = about("The call.")
    fact_id: str | None = about("The fact, if the unit is one.")
    detail: str | None = about("More about it, where the reason is not enough.")
