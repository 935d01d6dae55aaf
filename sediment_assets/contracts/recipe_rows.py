"""Rows made of refusals, of lone verdicts and of whole conversations."""

from typing import Annotated, Literal

from sediment_assets.contracts.artifacts import Split, Stamped, Verdict
from sediment_assets.contracts.scalars import CallId, Content, Count, Id, OrgId, SessionId, Share, Time
from sediment_assets.contracts.sft_rows import METADATA, RECIPE, RECIPE_VERSION, SCHEMA_ID, SCHEMA_VERSION
from sediment_assets.contracts.shape import Shape, Stamp, about
from sediment_assets.contracts.trainer import Exact, Flags, Prompt, Reconstructed, Response, Tools

Feedback = Annotated[Content | None, about("What the person said on refusing, if that is known. Not in the prompt.")]


class RecipeMetadata(Shape):
    org_id: OrgId
    session_id: SessionId
    source_model: Id | None = about("The model that was asked, if known.")
    observed_at: Time = about("When it was.")
    prompt_exact: Exact
    prompt_reconstructed: Reconstructed
    flags: Flags
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    recipe_version: Annotated[Literal[1], RECIPE_VERSION]
    schema_version: Annotated[Literal[1], SCHEMA_VERSION]


class RetryMetadata(RecipeMetadata, schema="training-rows/dpo-retry-metadata/v1", own=True):
    """The refusal behind a pair, and what the retry knew that the prompt does not say."""

    recipe_id: Annotated[Literal["dpo_retry"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/dpo-retry-pair/v1.json"], SCHEMA_ID]
    rejected_completion_id: Id = about("The call whose edit was refused. The prompt is its request.")
    chosen_completion_id: Id = about("The call that made the accepted edit.")
    chosen_model: Id | None = about("That call's model, if known.")
    file_path: Id = about("The file of both edits, as the agent spelled it.")
    feedback: Feedback
    hidden_messages: Count = about("How many messages the retry saw that the prompt lacks, the feedback among them.")
    retry_linkage_id: Id = about("The fact that ties the two edits together.")
    rejection_id: Id | None = about("The fact that holds the refused text, if there is one.")


class RetryPair(Shape, schema="training-rows/dpo-retry-pair/v1", own=True):
    """An edit that a person refused, and the edit that took its place, as two answers to the first one's request."""

    prompt: Prompt
    chosen: Response = about("The accepted tool call alone: the words around it answer feedback that the prompt lacks.")
    rejected: Response = about("The refused tool call alone.")
    tools: Tools
    metadata: Annotated[RetryMetadata, METADATA]


class KTOMetadata(RecipeMetadata, schema="training-rows/kto-metadata/v1", own=True):
    """Why a response is desirable or not."""

    recipe_id: Annotated[Literal["kto"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/kto-sample/v1.json"], SCHEMA_ID]
    completion_id: CallId
    label_source: Literal["explicit_accept", "shipped", "explicit_reject"] = about("The evidence for the label.")
    feedback: Feedback
    decision_ids: list[Id] = about("The decisions on the call, sorted.")
    rejection_ids: list[Id] = about("The facts that hold its refused text, sorted.")


class KTOSample(Shape, schema="training-rows/kto-sample/v1", own=True):
    """One call with a verdict of its own, which needs no rival."""

    prompt: Prompt
    completion: Response = about("The response that was judged.")
    label: bool = about("Whether it is desirable.")
    tools: Tools
    metadata: Annotated[KTOMetadata, METADATA]


class TrajectoryMetadata(RecipeMetadata, schema="training-rows/sft-trajectory-metadata/v1", own=True):
    """Why a conversation's session counts as a success."""

    recipe_id: Annotated[Literal["sft_trajectories"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/sft-trajectory/v1.json"], SCHEMA_ID]
    completion_id: Id = about("The last call. The conversation is its request and its response.")
    inference_call_ids: list[Id] = about("The calls whose responses it holds, oldest first.")
    eligibility_source: Literal["shipped", "resolved_ci_pass"] = about("The evidence that admitted the session.")
    surviving_share: Share | None = about("The share of the session's added lines that shipped; null without any.")
    verdict: Verdict


class Trajectory(Shape, schema="training-rows/sft-trajectory/v1", own=True):
    """One whole conversation of a successful session, each message once."""

    messages: Prompt = about("The conversation. Every assistant message is one to learn.")
    tools: Tools
    metadata: Annotated[TrajectoryMetadata, METADATA]
