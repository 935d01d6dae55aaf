"""Edits and sessions that reached a commit, and the training rows made of the edits that shipped."""

from typing import Annotated, Literal

from sediment_assets.contracts import sft_rows
from sediment_assets.contracts.artifacts import Identity, Split, Stamped
from sediment_assets.contracts.policy import LinkKind
from sediment_assets.contracts.scalars import CallId, CommitSha, Count, Id, OrgId, Repo, SessionId, Share, Time
from sediment_assets.contracts.shape import Shape, Stamp, about
from sediment_assets.contracts.trainer import Exact, Flags, Prompt, Reconstructed, Response, Tools

CommittedAt = Annotated[Time, about("The commit's time, as its committer recorded it.")]
FileNumber = Annotated[Count, about("Which of that tool call's files, from 0: a patch may change several.")]


class EditSurvival(Shape, schema="derived-artifacts/edit-survival/v1", own=True):
    """One applied edit, and one commit that carries it: its own, a rebased copy, a squash or a merge."""

    org_id: OrgId
    session_id: SessionId
    inference_call_id: CallId
    call_id: Id = about("The tool call that made the edit.")
    file_number: FileNumber
    edited_at: Time = about("When the model wrote it.")
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha
    committed_at: CommittedAt
    file_path: str = about("The file, as the repository names it.")
    added_lines: Count = about("The lines that the edit added, without blank ones.")
    surviving_lines: Count = about("Those that the commit adds to the file too, spacing aside.")
    surviving_share: Share = about("surviving_lines over added_lines.")
    is_merge: bool = about("Whether the commit has several parents. It is compared with the first.")
    on_default_branch: bool = about("Whether the default branch contains the commit.")
    provenance: Annotated[Stamped, Stamp("1")]


class CommitLink(Shape, schema="derived-artifacts/commit-link/v1", own=True):
    """One record, in git or in a transcript, that says that a session made a commit."""

    org_id: OrgId
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha
    session_id: str = about("The session, whose calls need not be stored.")
    kind: LinkKind = about("The kind of record.")
    provenance: Annotated[Stamped, Stamp("1")]


class ShippedMetadata(Shape, schema="training-rows/sft-shipped-metadata/v1", own=True):
    """Where a response's edits shipped, and how faithful its prompt is."""

    org_id: OrgId
    session_id: SessionId
    completion_id: CallId
    source_model: Id | None = about("The model that wrote the response, if known.")
    observed_at: Time = about("When it did.")
    repo: Repo
    repository_identity: Identity
    commit_sha: CommitSha = about("The first commit of the default branch to carry the most of its lines.")
    committed_at: CommittedAt
    file_paths: list[str] = about("The files in which its edits shipped, sorted.")
    added_lines: Count = about("The lines that all its applied edits added, without blank ones.")
    surviving_lines: Count = about("Those that reached the default branch, each edit counted in its best commit.")
    surviving_share: Share = about("surviving_lines over added_lines.")
    prompt_exact: Exact
    prompt_reconstructed: Reconstructed
    flags: Flags
    recipe_id: Annotated[Literal["sft_shipped"], sft_rows.RECIPE]
    recipe_version: Annotated[Literal[1], sft_rows.RECIPE_VERSION]
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    schema_id: Annotated[
        Literal["urn:sediment-lakehouse:schemas/training-rows/sft-shipped-sample/v1.json"], sft_rows.SCHEMA_ID
    ]
    schema_version: Annotated[Literal[1], sft_rows.SCHEMA_VERSION]


class ShippedSample(Shape, schema="training-rows/sft-shipped-sample/v1", own=True):
    """One call whose edits reached the default branch: its request and its response."""

    prompt: Prompt
    completion: Response = about("The response to learn.")
    tools: Tools
    metadata: Annotated[ShippedMetadata, sft_rows.METADATA]
