"""The fact tables, and the two logs beside them."""

from typing import Annotated, Literal, Self

import polars as pl
from pydantic import model_validator

from sediment_assets.facts import agent, forge, outcome, suites
from sediment_assets.facts.fact import CapturedAt, Fact
from sediment_assets.facts.messages import RawFragment, StoredMessage
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import NOT_BLANK, Content, Count, Id, OrgId
from sediment_assets.shapes.shape import Shape, Stored, about

# Both lists are in load order: a fact comes after those that it can refer to.
SEED_FACTS: dict[str, type[Fact]] = {
    "inference_calls": agent.InferenceCall,
    "developer_decisions": agent.DeveloperDecision,
    "edit_observations": agent.EditObservation,
    "rejected_edits": agent.RejectedEdit,
    "retry_linkages": agent.RetryLinkage,
    "pushes": forge.Push,
    "ci_outcomes": forge.CIOutcome,
    "pull_request_merges": forge.PullRequestMerge,
    "pull_request_revisions": forge.PullRequestRevision,
    "session_commit_observations": forge.SessionCommitObservation,
    "repository_renames": forge.RepositoryRename,
}
FACTS: dict[str, type[Fact]] = SEED_FACTS | {
    "call_continuations": agent.CallContinuation,
    "edit_rereadings": agent.EditRereading,
    "tool_definitions": agent.ToolDefinitions,
    "tool_offers": agent.ToolOffer,
    "session_origins": agent.SessionOrigin,
    "clone_registrations": forge.CloneRegistration,
    "session_repositories": forge.SessionRepository,
    "session_authors": forge.SessionAuthor,
    "repository_registrations": forge.RepositoryRegistration,
    "ci_starts": outcome.CIStart,
    "pull_request_reviews": outcome.PullRequestReview,
    "pull_request_states": outcome.PullRequestState,
    "session_summaries": outcome.SessionSummary,
    "ticket_versions": outcome.TicketVersion,
    "suite_runs": suites.SuiteRun,
    "verifications": suites.CommitVerification,
}
LATER_READINGS = {"inference_calls": "call_continuations"} | dict.fromkeys(
    ["developer_decisions", "rejected_edits", "retry_linkages"], "edit_rereadings"
)
"""Where a better reading of a stored fact goes."""
GROUPS = ("session", "user", "repository")
"""What a quarantine record may name in the place of a table."""


class QuarantineRecord(Fact, schema="facts/quarantine-record/v7"):
    """An order to hide a fact, or to show it again. The latest one for a fact holds."""

    id_field = "quarantine_id"
    clock_field = "recorded_at"

    quarantine_id: Id = about("The record's id.")
    org_id: OrgId
    fact_table: Literal[(*FACTS, *GROUPS, "erasure")] = about("The fact's table.")  # type: ignore[valid-type]
    fact_id: Id = about("The fact's id.")
    action: Literal["quarantine", "release", "erase"] = about("What to do.")
    reason: Annotated[Content, NOT_BLANK] = about("Why.")
    recorded_at: CapturedAt
    revision: Annotated[int | None, Stored.EXTRA] = about("Its place in the log, from 1.", default=None)
    source_revision: Annotated[Count | None, Stored.EXTRA] = about("Its place in Sediment's log.", default=None)

    @model_validator(mode="after")
    def _only_erasures_erase(self) -> Self:
        if (self.action == "erase") != (self.fact_table == "erasure"):
            raise ValueError("action must be quarantine or release, and fact_table a table; `sediment erase` erases")
        return self


class Reject(Shape):
    """A record that could not be stored, kept so that it can be mended."""

    reject_id: str = about("A hash of the place and the content, so that a second reading adds nothing.")
    file: Content = about("The file that held it.")
    line: int = about("Its line, from 1; in a JSON array, its position.")
    table: str | None = about("The table that it was meant for, if known.")
    reason: str = about("The kind of problem.")
    detail: Content = about("The problem.")
    record: Content = about("The record, redacted.")


LOGGED: dict[str, type[Fact]] = FACTS | {"quarantine_records": QuarantineRecord}
SHARED_TEXT: dict[str, type[Shape]] = {"messages": StoredMessage, "raw_fragments": RawFragment}
STORED: dict[str, type[Shape]] = {**SHARED_TEXT, **LOGGED, "rejects": Reject}


def stored_schema(table: str) -> pl.Schema:
    """A table's columns: its shape's, and those that keep it small and free of duplicates."""
    columns = schema_of(STORED[table])
    if issubclass(STORED[table], agent.InferenceCall):
        columns |= {"raw": pl.List(pl.Binary), "source_lines": pl.Int64()}
    if table in (*LATER_READINGS, *LATER_READINGS.values()):
        columns |= {"rank": pl.Int64(), "marks": pl.List(pl.Binary)}
    if table in LOGGED:
        columns |= {"natural_key": pl.Binary(), "agreement": pl.Binary()}
    return columns
