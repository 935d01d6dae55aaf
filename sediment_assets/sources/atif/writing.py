"""A conversation in chat form, as the steps of a trajectory."""

from collections.abc import Mapping
from typing import Any

VERSION = "ATIF-v1.7"
OURS = "sediment"
"""The key in an `extra` under which we say what the format has no field for."""
IDS = ("inference_call_id", "gateway_provider", "model_call_id", "model_provider")
Json = dict[str, Any]


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _answer(message: Json, call: Mapping[str, Any] | None) -> Json:
    tools = [
        {
            "tool_call_id": each["id"],
            "function_name": each["function"]["name"],
            "arguments": each["function"]["arguments"],
        }
        for each in message.get("tool_calls", ())
    ]
    step = {"source": "agent", "message": message.get("content", "")}
    step |= _given(reasoning_content=message.get("thinking"), tool_calls=tools)
    if call is None:
        return step | {"is_copied_context": True}
    return step | _given(
        timestamp=call["observed_at"].isoformat(),
        model_name=call["model"],
        llm_call_count=1,
        metrics=_given(prompt_tokens=call["input_tokens"], completion_tokens=call["output_tokens"]),
        extra={OURS: _given(**{name: call[name] for name in IDS})},
    )


def steps_of(chat: list[Json], calls: Mapping[int, Mapping[str, Any]]) -> list[Json]:
    """`calls` has the call that wrote an answer, by its place. Any other answer came with the history."""
    steps, askers = list[Json](), dict[str, Json]()
    for place, message in enumerate(chat):
        match role := message["role"]:
            case "tool":
                results = askers[message["tool_call_id"]].setdefault("observation", {"results": []})["results"]
                results.append({"source_call_id": message["tool_call_id"], "content": message["content"]})
                continue
            case "assistant":
                step = _answer(message, calls.get(place))
            case "developer":
                step = {"source": "system", "message": message["content"], "extra": {OURS: {"role": role}}}
            case _:
                step = {"source": role, "message": message["content"]}
        steps.append({"step_id": len(steps) + 1} | step)
        askers |= {each["tool_call_id"]: steps[-1] for each in step.get("tool_calls", ())}
    return steps


def trajectory(row: Mapping[str, Any], steps: list[Json], tools: list[Json], version: str | None, about: Json) -> Json:
    agent = {"name": row["agent"] or "unknown", "version": version or "unknown"}
    return {
        "schema_version": VERSION,
        "session_id": row["session_id"],
        "trajectory_id": row["row_id"],
        "agent": agent | _given(model_name=row["model"], tool_definitions=tools),
        "steps": steps,
        "extra": {OURS: _given(**about)},
    }
