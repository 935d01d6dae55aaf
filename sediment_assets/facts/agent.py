"""Facts about what agents wrote and what people did with it."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import model_validator

from sediment_assets.facts.fact import CapturedAt, Fact, Key, OccurredAt, Raw
from sediment_assets.facts.messages import MessageRef
from sediment_assets.shapes.scalars import (
    INTEGER,
    CallId,
    Content,
    Count,
    GatewayProvider,
    Harness,
    Id,
    InteractionMode,
    JsonObject,
    OrgId,
    SessionId,
    Sha,
    Share,
    StrictCount,
    UserId,
    Verbatim,
)
from sediment_assets.shapes.shape import about


class InferenceCall(Fact, schema="facts/inference-call/v2"):
    """One request to a model, with its response."""

    id_field = "inference_call_id"
    clock_field = "observed_at"

    schema_version: Annotated[Literal[1], INTEGER] = about("The version of the payload.", default=1)
    inference_call_id: CallId
    org_id: OrgId
    session_id: SessionId
    user_id: UserId = None
    gateway_provider: GatewayProvider = about("The gateway that logged the call; unknown for a transcript.")
    model_provider: Verbatim | None = about("Who served the model, if known.", default=None)
    model: Id | None = about("The model's name in the source.", default=None)
    input_messages: list[MessageRef] = about("The request.")
    output_messages: list[MessageRef] = about("The response.")
    input_tokens: Count | None = about("The size of the request, if known.", default=None)
    output_tokens: Count | None = about("The size of the response, if known.", default=None)
    duration_ms: Count | None = about("How long the call took, if known.", default=None)
    model_call_id: Id | None = about("The provider's id for the response.", default=None)
    observed_at: CapturedAt
    raw: Raw = {}

    def natural_key(self) -> Key | None:
        return (self.gateway_provider, self.model_call_id) if self.model_call_id else None

    def must_agree(self) -> Key:
        return ()


class CallContinuation(InferenceCall):
    """A longer or more exact reading of a stored call. The best one stands in for the call."""

    id_field = "continuation_id"

    continuation_id: Id = about("This reading's id.")
    source_lines: Count | None = about("How many transcript lines the response had reached.", default=None)
    rank: Count | None = about("Greater for a better reading.", default=None)

    def natural_key(self) -> None:
        return None


class EditRereading(Fact):
    """A better reading of a stored fact about an edit. The fields of the best one replace the fact's."""

    id_field = "rereading_id"

    rereading_id: Id = about("This reading's id.")
    org_id: OrgId
    fact_table: Literal["developer_decisions", "rejected_edits", "retry_linkages"] = about("The fact's table.")
    fact_id: Id = about("The fact's id.")
    rank: Count = about("Greater for a better reading.")
    explicit: bool | None = about("For a decision, whether a person chose.", default=None)
    proposed: Content | None = about("For a rejected edit, what it would have written.", default=None)
    captured_at: CapturedAt
    raw: Raw = {}


class ToolDefinitions(Fact):
    """One distinct list of tools that a model was offered."""

    id_field = "definitions_id"

    definitions_id: Id = about("A hash of the list.")
    org_id: OrgId
    captured_at: CapturedAt
    raw: JsonObject = about("The list, under `tools`, redacted and in the shape that the client sent.")


class ToolOffer(Fact):
    """The tools that one request offered."""

    id_field = "offer_id"

    offer_id: Id = about("The offer's id.")
    org_id: OrgId
    gateway_provider: GatewayProvider = about("The gateway that logged the call.")
    model_call_id: Id = about("With the gateway, names the inference call.")
    definitions_id: Id = about("The list, in tool_definitions.")
    captured_at: CapturedAt


class SessionOrigin(Fact):
    """Where a session's history begins. Sessions that share an origin, or are one another's, share history."""

    id_field = "link_id"

    link_id: Id = about("The link's id.")
    org_id: OrgId
    session_id: SessionId
    origin_id: Id = about("The session that it was forked from, or a response with which its conversation opens.")
    captured_at: CapturedAt


BY_TELEMETRY = "otlp:"
"""How the id of a fact starts that OTLP gave. It has no natural key, which would keep a transcript's account out."""


class Witness(StrEnum):
    """How the id of a decision starts when a reader made it. Those that tell more of the edit come first."""

    CLAUDE_CODE = "claude-code:decision:"
    CODEX = "codex:decision:"
    CODEX_FORK = "codex:replayed:"
    OTLP_RESULT = "otlp:result:"
    OTLP_DECISION = "otlp:decision:"


class DeveloperDecision(Fact, schema="facts/developer-decision/v3"):
    """An edit that was accepted or refused."""

    id_field = "decision_id"

    decision_id: Id = about("The decision's id.")
    org_id: OrgId
    session_id: SessionId
    user_id: UserId = None
    agent_harness: Harness
    file_path: Verbatim = about("The edited file; empty if the client named none.")
    accepted: bool = about("Whether the edit was taken.")
    explicit: bool = about("Whether a person chose, as opposed to a rule or a default.")
    interaction_mode: InteractionMode = about("How the edit was offered.")
    commit_sha: Sha | None = about("The commit, if the client knew it.", default=None)
    call_id: Id | None = about("The tool call or response that was judged.", default=None)
    edit_retention_score: Share | None = about("How much of the edit was still in the file later.", default=None)
    observation_delay_ms: Count | None = about("How much later the score was taken.", default=None)
    occurred_at: OccurredAt
    captured_at: CapturedAt
    raw: Raw = {}

    def natural_key(self) -> Key | None:
        if self.decision_id.startswith((Witness.CODEX_FORK, Witness.OTLP_RESULT, Witness.OTLP_DECISION)):
            return None  # or it could keep a fuller account of the same moment from being stored
        gesture = (self.accepted, self.explicit, self.interaction_mode, self.occurred_at)
        key = (self.agent_harness, self.session_id, self.call_id, *gesture)
        # Claude Code reports one decision twice, with and without its file.
        if self.agent_harness == "claude-code" and self.call_id:
            return key
        return (*key, self.file_path, self.observation_delay_ms)


class EditObservation(Fact, schema="facts/edit-observation/v3"):
    """An applied edit, beside its file as the session left it."""

    id_field = "observation_id"

    observation_id: Id = about("The observation's id.")
    org_id: OrgId
    session_id: SessionId
    user_id: UserId = None
    agent_harness: Harness
    file_path: Verbatim = about("The edited file.")
    call_id: Id = about("The tool call that made the edit.")
    applied_text: Content = about("What the edit wrote.")
    observed_file_text: Content = about("The whole file afterwards; empty if it was deleted.")
    external_lines_added: StrictCount | None = about("Lines that others added since, if watched.", default=None)
    external_lines_removed: StrictCount | None = about("Lines that others removed since, if watched.", default=None)
    occurred_at: OccurredAt
    captured_at: CapturedAt
    raw: Raw = {}

    def natural_key(self) -> Key:
        return (self.agent_harness, self.session_id, self.call_id)


class RejectedEdit(Fact, schema="facts/rejected-edit/v3"):
    """The text of an edit that a person refused."""

    id_field = "rejection_id"

    rejection_id: Id = about("The rejection's id.")
    org_id: OrgId
    session_id: SessionId
    user_id: UserId = None
    agent_harness: Harness
    file_path: Verbatim = about("The file that the edit was meant for.")
    call_id: Id = about("The refused tool call.")
    proposed: Content = about("What the edit would have written.")
    occurred_at: OccurredAt
    captured_at: CapturedAt
    raw: Raw = {}

    def natural_key(self) -> Key | None:
        return (
            None if self.rejection_id.startswith(BY_TELEMETRY) else (self.agent_harness, self.session_id, self.call_id)
        )


class RetryLinkage(Fact, schema="facts/retry-linkage/v3"):
    """A refused edit, tied to the accepted edit that followed a person's correction."""

    id_field = "retry_linkage_id"

    retry_linkage_id: Id = about("The linkage's id.")
    org_id: OrgId
    session_id: SessionId
    user_id: UserId = None
    agent_harness: Harness
    file_path: Id = about("The file of both edits, as the agent spelled it.")
    tool_name: Literal["Edit", "Write"] = about("The tool of the edits.")
    rejected_call_id: Id = about("The refused tool call.")
    accepted_call_id: Id = about("The accepted tool call.")
    occurred_at: OccurredAt
    captured_at: CapturedAt
    raw: Raw = {}

    @model_validator(mode="after")
    def _two_calls(self) -> Self:
        if self.rejected_call_id == self.accepted_call_id:
            raise ValueError("rejected_call_id and accepted_call_id must differ")
        return self

    def natural_key(self) -> Key | None:
        if self.retry_linkage_id.startswith(BY_TELEMETRY):
            return None
        calls = (self.rejected_call_id, self.accepted_call_id)
        return (self.agent_harness, self.session_id, self.tool_name, self.file_path, *calls)
