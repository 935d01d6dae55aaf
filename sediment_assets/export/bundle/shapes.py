"""The bundle: a folder of derived rows, with the evidence to check them, that exports can be made from anywhere."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from sediment_assets.facts.forge import CapturedRepo
from sediment_assets.policy.policy import Policy
from sediment_assets.shapes.conform import Origin
from sediment_assets.shapes.scalars import (
    CallId,
    Count,
    ForgeProvider,
    Host,
    Id,
    OrgId,
    RepositoryId,
    SessionId,
    Time,
)
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.attribution.attributed_completions import AttributedCompletion
from sediment_assets.tables.attribution.edit_retentions import FileNumber
from sediment_assets.tables.attribution.edit_survivals import EditSurvival
from sediment_assets.tables.attribution.rollouts import CommitRef, Rollout

SEED_VERSION, OWN_VERSION = 4, "lakehouse-3"

SortedIds = Annotated[list[Id], AfterValidator(lambda ids: sorted(set(ids)))]
Population = Literal["organization-through-as-of-v1"]
SegmentBreak = Literal["prior_output_absent", "input_history_changed", "prior_output_not_replayed"]
_KEY = "`id <provider> <host> <id>`, `name <owner/name>` or `clone <host> <owner/name>`"


class BundleRecord(Shape, schema="derived-bundle/record/v1"):
    """One line of a bundle's data file. It is strict JSON, even if the record holds NaN."""

    record_json: str = about("The record as ASCII JSON with sorted keys, in which NaN and the infinities may occur.")


class InferenceCallIdentity(Shape, schema="derived-bundle/inference-call-identity/v1"):
    """A call without its content: enough to check which decisions belong to it."""

    inference_call_id: CallId
    org_id: OrgId
    session_id: SessionId
    observed_at: Time = about("When the call was captured.")
    call_ids: SortedIds = about("The ids of its response and of the response's tool calls, distinct and sorted.")


class RepositoryIdentityEvidence(Shape, schema="derived-bundle/repository-identity-evidence/v1"):
    """One mention of a repository in a fact, as it was captured."""

    source_table: Literal[
        "pushes", "ci_outcomes", "session_commit_observations", "pull_request_merges", "pull_request_revisions"
    ] = about("The fact's table.")
    source_fact_id: Id = about("The fact's id.")
    role: Literal["repo", "head_repo"] = about("head_repo for the source of a pull request, else repo.")
    org_id: OrgId
    repo: CapturedRepo
    repository_provider: ForgeProvider | None = about("The repository's forge, if the fact identifies it.")
    repository_host: Host | None = about("The forge's host.")
    repository_id: RepositoryId | None = about("The forge's id for the repository.")
    captured_at: Time = about("When the fact was captured.")
    source_push_id: Id | None = about("The push that an observation was made on; null for other facts.")

    @model_validator(mode="after")
    def _fits_its_table(self) -> Self:
        if len({part is None for part in (self.repository_provider, self.repository_host, self.repository_id)}) > 1:
            raise ValueError("repository_provider, repository_host and repository_id must be given together")
        if self.role == "head_repo" and not self.source_table.startswith("pull_request_"):
            raise ValueError("only a pull request has the role head_repo")
        if (self.source_push_id is None) == (self.source_table == "session_commit_observations"):
            raise ValueError("observations, and only they, have a source_push_id")
        return self


class KeyedCompletion(AttributedCompletion, schema="derived-bundle/keyed-completion/v1", own=True):
    """An attributed completion with its repository's key, which tells an imported clone from its namesakes."""

    repository: Id | None = about(f"{_KEY}; null if abandoned.")


class KeyedCommit(CommitRef, schema="derived-bundle/keyed-commit/v1", own=True):
    """A commit with its repository's key."""

    repository: Id = about(f"{_KEY}.")


class KeyedRollout(Rollout, schema="derived-bundle/keyed-rollout/v1", own=True):
    """A rollout whose commits have their repositories' keys."""

    commits: list[KeyedCommit] = about("Its commits, oldest first.")  # type: ignore[assignment]


class KeyedSurvival(EditSurvival, schema="derived-bundle/keyed-survival/v1", own=True):
    """An edit's survival, with what is needed to choose among its commits."""

    repository: Id = about(f"{_KEY}.")
    place: Count = about("The commit's place in the history, in which parents come first.")


class JudgedEdit(Shape, schema="derived-bundle/judged-edit/v1", own=True):
    """An edit that has a decision, whether or not it reached a commit."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    call_id: Id = about("The tool call that made the edit.")
    file_number: FileNumber
    edited_at: Time = about("When the model wrote it.")
    applied: bool = about("Whether it was accepted and never refused.")
    refused_by_person: bool = about("Whether a decision refused it explicitly.")
    added_lines: Count = about("The lines that it added, without blank ones.")


class Scope(Shape):
    """The cohort: which calls' rows a bundle holds."""

    since: Time | None = about("The earliest time of a call; null for no limit.", default=None)
    until: Time | None = about("The time before which calls must lie; null for no limit.", default=None)
    users: SortedIds | None = about("Whose calls count, sorted; null for everyone's.", default=None)

    @model_validator(mode="after")
    def _admits_something(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("since must be earlier than until")
        if self.users == []:
            raise ValueError("users must name someone")
        return self


class ImplementationVersions(Shape):
    """The versions of the rules that derived the rows."""

    abandonment: Literal["6"] = about("Of session outcomes.", default="6")
    attributed_completion: Literal["5"] = about("Of attributed completions.", default="5")
    attribution: Literal["3"] = about("Of attribution.", default="3")
    repository_identity: Literal["1"] = about("Of repository resolution.", default="1")
    rollout: Literal["4"] = about("Of rollouts.", default="4")


class BundleFileMetadata(Shape, schema="derived-bundle/file-metadata/v1"):
    """What a data file must be, if it is whole."""

    path: str = about("Its name in the bundle's folder.")
    rows: Count = about("Its number of lines.")
    bytes: Count = about("Its size.")
    sha256: str = about("The SHA-256 of its content, in lower-case hex.")


class BundleManifest(Shape, schema="derived-bundle/manifest/v4"):
    """A bundle's manifest.json, under a policy that Sediment 0.6.1 has too."""

    bundle_schema_version: Literal[4] = about("The version of the bundle's format.", default=4)
    record_encoding: Literal["sediment-record-json-v1"] = about(
        "Says that each line is a BundleRecord.", default="sediment-record-json-v1"
    )
    identity_population: Population = about(
        "Says that every visible call has an identity row.", default="organization-through-as-of-v1"
    )
    repository_population: Population = about(
        "Says that every visible mention and rename of a repository has a row.", default="organization-through-as-of-v1"
    )
    org_id: OrgId
    scope: Scope = about("The cohort.")
    policy: Policy = about("The policy, with every default filled in.")
    policy_digest: str = about("The SHA-256 of that policy.")
    implementation_versions: ImplementationVersions = about(
        "The versions of the rules.", default_factory=ImplementationVersions
    )
    quarantine_revision: Count = about("The length of the quarantine log.")
    as_of: Time | None = about("The time of the newest visible fact; null if there is none.")
    mirror_revisions: dict[str, dict[str, str]] = about("For each mirror, its object ids by ref name.")
    counts: dict[str, Count] = about("The rows of each table.")
    skipped: dict[str, Count] = about("Inputs of the whole organisation that gave no row, by stage and reason.")
    excluded: dict[str, Count] = about("Rows that lie outside the cohort, by reason.")
    files: dict[str, BundleFileMetadata] = about("The file of each table.")
    fragmented: dict[SegmentBreak, Count] = about("How often a session's turns broke into a new segment, by reason.")

    @property
    def origin(self) -> Origin:
        return Origin(self.org_id, self.quarantine_revision, self.policy_digest)


class LakehouseManifest(BundleManifest, schema="derived-bundle/lakehouse-manifest/v1", own=True):
    """A bundle's manifest.json, under a policy with keys that Sediment 0.6.1 lacks. Such a bundle has more tables."""

    bundle_schema_version: Literal["lakehouse-1", "lakehouse-2", "lakehouse-3"] = about(
        "The version of the bundle's format.", default=OWN_VERSION
    )  # type: ignore[assignment]


class UndoneCall(Shape, schema="derived-bundle/undone-call/v1", own=True):
    """A call whose shipped edits were reverted."""

    session_id: SessionId
    inference_call_id: CallId
    reason: Literal["reverted", "partly_reverted"] = about("Whether all was undone of the change that held them.")
