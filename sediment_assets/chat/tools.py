"""The tools that each call was offered, as the function schemas that chat templates take."""

from collections.abc import Iterator

from sediment_assets.shapes.codec import Row

Offered = dict[str, list[Row]]
"""By inference call id."""
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def _functions(tools: object) -> Iterator[Row]:
    """From OpenAI's two shapes and Anthropic's. A provider's built-in tool has no schema, so it is left out."""
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"type": "namespace", "tools": members}:
                yield from _functions(members)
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


def function_schemas(tools: object) -> list[Row]:
    """A tool that is defined again has its later definition."""
    functions = {function["name"]: function for function in _functions(tools)}
    return [{"type": "function", "function": function} for function in functions.values()]
