"""Fields that several tables have."""

from typing import Annotated, Literal

from sediment_assets.facts.agent import DeveloperDecision
from sediment_assets.facts.forge import SessionCommitObservation
from sediment_assets.shapes.scalars import CIResult, Count, ForgeProvider, Host, Id, RepositoryId
from sediment_assets.shapes.shape import Shape, Stored, about

AttributionSource = Literal["git_notes", "jaccard"]


class CommitId(Shape):
    """The columns that name a commit in a private step."""

    repository: str
    commit_sha: str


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
VerdictSource = Annotated[
    Literal["ci", "local", "both"] | None,
    Stored.EXTRA,
    about("Who gave the verdict: a CI system, `sediment verify`, or both; null without one."),
]
Verdict = Annotated[CIResult | None, about("passed or failed; null if there is no clear answer.")]
