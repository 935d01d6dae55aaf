"""Chat messages in the form that trainers read. In a table, each is one JSON text."""

from typing import Annotated, Any, Literal

from pydantic import Field

from sediment_assets.shapes.scalars import JsonObject
from sediment_assets.shapes.shape import Shape, Stored, about


class TrainerFunctionCall(Shape, schema="trainer-messages/function-call/v1"):
    """A tool and what it is given."""

    name: str = about("The tool.")
    arguments: JsonObject = about("Its arguments, as an object.")


class TrainerToolCall(Shape, schema="trainer-messages/tool-call/v1"):
    """One tool call of an assistant message."""

    id: str = about("The id that the result repeats.")
    type: Literal["function"] = about("The kind of tool.")
    function: TrainerFunctionCall = about("The call itself.")


Assistant = Annotated[Literal["assistant"], about("The author.")]
Said = Annotated[str, about("The visible text.")]
Thought = Annotated[str, about("The reasoning.")]
ToolCalls = Annotated[list[TrainerToolCall], about("The tools that it calls.")]


class TrainerTextMessage(Shape, schema="trainer-messages/text-message/v1"):
    """Instructions, or what a person said."""

    role: Literal["developer", "system", "user"] = about("The author.")
    content: Said


class TrainerAssistantContentMessage(Shape, schema="trainer-messages/assistant-content-message/v1"):
    """An assistant message that has text."""

    role: Assistant
    content: Said
    thinking: Annotated[Thought, Stored.OMITTED]
    tool_calls: Annotated[ToolCalls, Stored.OMITTED]


class TrainerAssistantThinkingMessage(Shape, schema="trainer-messages/assistant-thinking-message/v1"):
    """An assistant message that has reasoning."""

    role: Assistant
    thinking: Thought
    content: Annotated[Said, Stored.OMITTED]
    tool_calls: Annotated[ToolCalls, Stored.OMITTED]


class TrainerAssistantToolCallMessage(Shape, schema="trainer-messages/assistant-tool-call-message/v1"):
    """An assistant message that has tool calls."""

    role: Assistant
    tool_calls: ToolCalls
    thinking: Annotated[Thought, Stored.OMITTED]
    content: Annotated[Said, Stored.OMITTED]


class TrainerToolMessage(Shape, schema="trainer-messages/tool-message/v1"):
    """A tool's result."""

    role: Literal["tool"] = about("The author.")
    name: str = about("The tool.")
    tool_call_id: str = about("The call that it answers.")
    content: str = about("The result; JSON text if it was not a string.")


AssistantMessage = TrainerAssistantContentMessage | TrainerAssistantThinkingMessage | TrainerAssistantToolCallMessage
Response = list[Annotated[AssistantMessage, Stored.JSON]]
Prompt = Annotated[
    list[Annotated[TrainerTextMessage | AssistantMessage | TrainerToolMessage, Stored.JSON]],
    about("The conversation up to the response."),
]
NoTools = Annotated[list[Annotated[Any, Stored.JSON]], Field(max_length=0), about("Always empty; profiles fill it.")]
Tools = Annotated[list[Annotated[JsonObject, Stored.JSON]], about("The tools on offer, as function schemas, if known.")]
Flags = Annotated[
    list[str], about("What to know of the prompt, such as that it is reconstructed or compacted; sorted.")
]
Exact = Annotated[bool | None, about("Whether the prompt is what the model was sent; null if its source does not say.")]
Reconstructed = Annotated[bool, about("Whether the prompt was rebuilt from a transcript's turns.")]
