"""Prepared chat rows in the request formats of hosted fine-tuning services."""

from sediment_assets.chat.strict import Unmappable
from sediment_assets.export.profiles.reshaping import one_system_message, without
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import canonical

_OPENAI_KEYS = ("role", "content", "tool_calls", "tool_call_id", "weight")


def _wire(message: Row) -> Row:
    calls = [
        call
        | {"function": call["function"] | {"arguments": canonical(call["function"]["arguments"], ascii_only=False)}}
        for call in message.get("tool_calls", ())
    ]
    return message | {"tool_calls": calls} if calls else message


def _openai(message: Row) -> Row:
    if message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls")):
        raise Unmappable("reasoning_only_message")
    return {key: value for key, value in _wire(message).items() if key in _OPENAI_KEYS}


def _weighted(chat: Row) -> list[Row]:
    """The weight says which messages carry loss."""
    parts = (("prompt", False), ("completion", True), ("messages", False))
    return [
        without(message, "train") | {"weight": int(message.get("train", train))}
        if message["role"] == "assistant"
        else message
        for name, train in parts
        for message in chat.get(name, ())
    ]


def _preference(chat: Row, prompt: list[Row], chosen: list[Row], rejected: list[Row]) -> Row:
    if len(chosen) != 1 or len(rejected) != 1:
        raise Unmappable("several_output_messages")
    if chosen == rejected:
        raise Unmappable("identical_responses")
    request = {"messages": prompt, "tools": chat["tools"]}
    return {"input": request, "preferred_output": chosen, "non_preferred_output": rejected}


def _with_tools(chat: Row, messages: list[Row]) -> Row:
    return {"messages": messages} | ({"tools": chat["tools"]} if chat["tools"] else {})


def openai_chat(chat: Row) -> Row:
    if "chosen" in chat:
        return _preference(chat, *(list(map(_openai, chat[name])) for name in ("prompt", "chosen", "rejected")))
    return _with_tools(chat, list(map(_openai, _weighted(chat))))


def _for_fireworks(messages: list[Row]) -> list[Row]:
    messages = one_system_message(messages) if messages and messages[0]["role"] == "system" else messages
    for place, message in enumerate(messages):
        if message["role"] == "developer" or (place and message["role"] == "system"):
            raise Unmappable(f"unsupported_{message['role']}_message")
    return list(map(_wire, messages))


def fireworks_sft(chat: Row) -> Row:
    return _with_tools(chat, _for_fireworks(_weighted(chat)))


def fireworks_dpo(chat: Row) -> Row:
    if any(
        message.keys() != {"role", "content"} for name in ("prompt", "chosen", "rejected") for message in chat[name]
    ):
        raise Unmappable("not_plain_text")
    return _preference(chat, _for_fireworks(chat["prompt"]), chat["chosen"], chat["rejected"])
