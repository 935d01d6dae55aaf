"""The tools that each call was offered, as the function schemas that chat templates take."""

import json
from collections.abc import Iterator

import polars as pl

from sediment_assets.contracts.codec import Row

Offered = dict[str, list[Row]]
"""By inference call id."""
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def _functions(tools: object) -> Iterator[Row]:
    """From OpenAI's two shapes and Anthropic's. A provider's built-in tool has no schema, so it is left out."""
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"function": {"name": str()} as function}:
                yield function
            case {"input_schema": parameters, "name": str()}:
                yield _described(tool, parameters)
            case {"type": "custom", "custom": {"name": str()} as custom} | (
                {"type": "custom", "name": str()} as custom
            ):
                yield _described(custom, _FREE_TEXT)
            case {"type": "function", "name": str()}:
                yield {key: value for key, value in tool.items() if key != "type"}


def _described(tool: Row, parameters: object) -> Row:
    return {key: tool[key] for key in ("name", "description") if key in tool} | {"parameters": parameters}


def offered_tools(inference_calls: pl.LazyFrame, tool_offers: pl.LazyFrame, tool_definitions: pl.LazyFrame) -> Offered:
    lists = {
        key: [{"type": "function", "function": function} for function in _functions(json.loads(raw).get("tools"))]
        for key, raw in tool_definitions.select("definitions_id", "raw").collect().iter_rows()
    }
    if not lists:
        return {}
    offers = inference_calls.join(tool_offers, on=["gateway_provider", "model_call_id"])
    pairs = offers.select("inference_call_id", "definitions_id").sort(pl.all()).collect().iter_rows()
    return {call_id: lists[key] for call_id, key in pairs if key in lists}
