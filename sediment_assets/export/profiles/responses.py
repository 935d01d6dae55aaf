"""A segment of a session as a request and a response of OpenAI's Responses API, which NeMo Gym reads."""

from collections.abc import Iterator

from sediment_assets.chat.strict import ToolNames, Unmappable, tool_result
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.text import canonical


def _item(role: str, part: Row, item_id: str, names: ToolNames) -> Row:
    match role, part["type"]:
        case "system" | "developer" | "user", "text":
            return {"type": "message", "role": role, "content": part["content"]}
        case "assistant", "text":
            text = {"type": "output_text", "text": part["content"], "annotations": []}
            return {"type": "message", "id": item_id, "role": role, "content": [text]}
        case "assistant", "reasoning":
            return {"type": "reasoning", "id": item_id, "summary": [{"type": "summary_text", "text": part["content"]}]}
        case "assistant", "tool_call":
            if part["id"] in names:
                raise Unmappable("duplicate_tool_call_id")
            names[part["id"]] = part["name"]
            call = {"call_id": part["id"], "name": part["name"]}
            arguments = canonical(part["arguments"], ascii_only=False)
            return {"type": "function_call", "id": item_id, **call, "arguments": arguments}
        case "user" | "tool", "tool_call_response":
            return {
                "type": "function_call_output",
                "call_id": part["id"],
                "output": tool_result(part, names)["content"],
            }
    raise Unmappable("unsupported_message_role" if part["type"] == "text" else "unsupported_role_part")


def _items(call: Row, side: str, names: ToolNames) -> Iterator[Row]:
    for number, message in enumerate(call[side]):
        if not message["parts"]:
            raise Unmappable("empty_message")
        for place, part in enumerate(message["parts"]):
            yield _item(message["role"], part, f"{call['inference_call_id']}-{side}-{number}-{place}", names)


def rollout(row: Row, calls: list[Row], settings: Row) -> Row:
    """Each call has its `output` messages, and as `input` those that follow the previous call's output."""
    models = {call["model"] for call in calls}
    for reason, fails in (
        ("missing_reward", "reward" not in row),
        ("model_absent", not all(models)),
        ("model_conflict", len(models) > 1),
    ):
        if fails:
            raise Unmappable(reason)
    names: ToolNames = {}
    request, *rest = (list(_items(call, side, names)) for call in calls for side in ("input", "output"))
    response = {
        "id": row["metadata"]["instance_id"],
        "created_at": calls[0]["observed_at"].timestamp(),
        "model": calls[0]["model"],
        "object": "response",
        "output": [item for items in rest for item in items],
    }
    return {
        "responses_create_params": {"input": request} | settings,
        "response": response | settings,
        "reward": row["reward"],
    }
