"""What became of the work: of an edit, of a session, of a failed CI run, and of a file by the time of its merge."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import (
    AttributionSource,
    Identity,
    LinkSource,
    ObservationIds,
    Provenance,
    Stamped,
)
from sediment_assets.contracts.scalars import (
    CallId,
    Content,
    Count,
    Harness,
    Id,
    Ordinal,
    OrgId,
    PullNumber,
    Repo,
    SessionId,
    Sha,
    Share,
    Time,
    WorkflowName,
    WorkflowPath,
)
from sediment_assets.contracts.sft_rows import RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.contracts.shape import Shape, Stamp, about

FATE, RECOVERY, MERGE, SESSION = (Stamp(version, digest=None) for version in ("1", "5", "3", "6"))
EditFate = Literal["deleted", "partially_modified", "unmodified"]
SessionStatus = Literal["committed", "abandoned", "in_flight", "attribution_unavailable"]
SourceCommit = Annotated[Sha, about("The commit in which the call won the file.")]
SourcePath = Annotated[str, about("The file, as that commit names it.")]
Similarity = Annotated[Share, about("The attribution's score.")]


class Fate(Shape, schema="derived-artifacts/fate/v3"):
    """How much of an applied edit its file still held when it was looked at."""

    observation_id: Id = about("The edit observation.")
    org_id: OrgId
    agent_harness: Harness
    session_id: SessionId
    call_id: Id = about("The tool call that made the edit.")
    score: Share = about("The share of the edit's runs of four characters that the file has.")
    fate: EditFate = about("deleted up to a score of 0.1, and unmodified from 0.9.")
    external_lines_added: Count | None = about("Lines that others added from this edit on; null if any is unknown.")
    external_lines_removed: Count | None = about("Lines that others removed in that time.")
    provenance: Annotated[Stamped, FATE]


class AcceptedSessionOutcome(Shape, schema="derived-artifacts/accepted-session-outcome/v2"):
    """Whether a session that had an edit accepted went on to a commit."""

    org_id: OrgId
    session_id: SessionId
    accepted_decisions: Count = about("Its accepted edits.")
    explicit_accepted_decisions: Count = about("Those that a person accepted.")
    last_decision_at: Time = about("Its last decision, from which the grace horizon runs.")
    as_of: Time = about("The time of the newest fact, which stands in for the clock.")
    status: SessionStatus = about("in_flight and abandoned occur only under a policy with `[abandonment]`.")
    provenance: Annotated[Stamped, SESSION]


class AbandonmentSummary(Shape, schema="derived-artifacts/abandonment-summary/v1"):
    """How much work was abandoned, and how much of that can be trained on."""

    abandoned_sessions: Count = about("Sessions with the status abandoned.")
    grade_eligible_sessions: Count = about("Those in which a person accepted an edit.")
    implicit_only_sessions: Count = about("The others.")
    negative_completions: Count = about("Attributed completions that carry an abandonment.")
    explicit_accepts_unjoined: Count = about("Explicit accepts of abandoned sessions that name no single call.")
    derivation_skipped: dict[str, Count] = about("Why sessions or accepts gave no negative completion.")
    provenance: Provenance | None = about("What the counts were derived under.")


class MergeMembershipOutcome(Shape, schema="derived-artifacts/merge-membership-outcome/v3"):
    """Which merged pull request holds an attributed file."""

    org_id: OrgId
    repo: Repo
    inference_call_id: CallId
    session_id: SessionId
    source_commit_sha: SourceCommit
    source_file_path: SourcePath
    attribution_source: LinkSource
    attribution_similarity_score: Similarity
    status: Literal["joined", "without_merge", "ambiguous", "ancestry_unresolved"] = about(
        "Whether one merge holds the commit, none does, several do, or the mirrors cannot tell."
    )
    pr_number: Ordinal | None = about("The pull request; null unless joined.")
    merge_id: Id | None = about("Its merge; null unless joined.")
    provenance: Annotated[Stamped, MERGE]
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity


class MergeRetention(Shape, schema="derived-artifacts/merge-retention/v3"):
    """How much of what a commit added to an attributed file was left after review, and after the merge."""

    org_id: OrgId
    repo: Repo
    pr_number: PullNumber
    merge_id: Id = about("Its merge.")
    inference_call_id: CallId
    session_id: SessionId
    source_commit_sha: SourceCommit
    source_file_path: SourcePath
    head_commit_sha: Sha = about("The pull request's last commit.")
    head_file_path: str = about("The file's name there.")
    merge_commit_sha: Sha = about("The commit that the merge made.")
    merge_file_path: str = about("The file's name there.")
    head_retention_score: Share = about("The share of the added text's runs of four characters left at the head.")
    merge_retention_score: Share = about("The share left in the merge commit.")
    attribution_source: LinkSource
    attribution_similarity_score: Similarity
    provenance: Annotated[Stamped, MERGE]
    session_commit_observation_ids: ObservationIds
    repository_identity: Identity


class RecoveryAttributionEvidence(Shape, schema="derived-artifacts/recovery-attribution-evidence/v1"):
    """How a call is tied to one of a recovery's two commits."""

    inference_call_id: CallId
    session_id: SessionId
    attribution_sources: list[AttributionSource] = about("The sources of its attributions there, sorted.")
    session_commit_observation_ids: ObservationIds


FailedEvidence = Annotated[list[RecoveryAttributionEvidence], about("How each call is tied to the failing commit.")]
FixedEvidence = Annotated[list[RecoveryAttributionEvidence], about("How each call is tied to the passing commit.")]


class _OfOrg(Shape):
    org_id: OrgId


class _OfRecipe(_OfOrg):
    recipe_id: Annotated[Literal["recovery_ci"], RECIPE]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]


class _Recovery(Shape):
    repo: Repo
    branch: str = about("The branch that was tested.")
    workflow_name: WorkflowName
    workflow_path: WorkflowPath
    failed_commit_sha: Sha = about("The commit on which the workflow failed.")
    fixed_commit_sha: Sha = about("The descendant on which it next passed.")
    failed_outcome_id: Id = about("The failure.")
    fixed_outcome_id: Id = about("The pass.")
    recovery_diff: Content = about("The patch from the one commit to the other.")
    failed_inference_call_ids: list[Id] = about("The calls that won a file of the failing commit, sorted.")
    fixed_inference_call_ids: list[Id] = about("Those that won a file of the passing commit.")
    provenance: Annotated[Stamped, RECOVERY]


# Pydantic puts the fields of the last base first.
class RecoverySample(_Recovery, _OfOrg, schema="derived-artifacts/recovery-sample/v3"):
    """A change that turned a workflow from red to green."""

    failed_attribution_evidence: FailedEvidence
    fixed_attribution_evidence: FixedEvidence
    repository_identity: Identity


class RecoveryRow(_Recovery, _OfRecipe, schema="training-rows/recovery-row/v3"):
    """A recovery, as a training row."""

    split: Literal["train", "eval"] = about("eval if the session of any of its calls is held out.")
    repository_identity: Identity
    failed_attribution_evidence: FailedEvidence
    fixed_attribution_evidence: FixedEvidence
    schema_id: Annotated[Literal["https://sediment.so/schemas/training-rows/recovery-row/v3.json"], SCHEMA_ID]
    schema_version: Annotated[Literal[3], SCHEMA_VERSION]
