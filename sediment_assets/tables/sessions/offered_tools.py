"""The tools that go with each call. Where its source recorded none, others stand in."""

import json
from collections import defaultdict
from typing import Any, NamedTuple, get_args

import polars as pl

from sediment_assets.engine.services import PolicyFiles, Upstream
from sediment_assets.engine.table import Otherwise, step, table
from sediment_assets.frames import CALL
from sediment_assets.policy.policy import ToolsPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import AgentHarness
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.text import fingerprint, unescape
from sediment_assets.tables.sessions.requests import OfferedTools

DEPTH = 4
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_CLIENT = f"^({'|'.join(get_args(AgentHarness))}):"
"""A transcript's reader puts the client's name before the id of each call. A gateway's log does not name it."""


def inferred_schema(values: list[Any], depth: int = DEPTH) -> Row:
    """A JSON Schema that these values fit. Keys that are not names are data, and stay out of it."""
    types = sorted({_TYPES.get(type(value), "null") for value in values}) or ["string"]
    schema: Row = {"type": types[0] if len(types) == 1 else types}
    if types == ["array"] and depth:
        schema["items"] = inferred_schema([item for value in values for item in value], depth - 1)
    elif types == ["object"] and depth:
        given = defaultdict(list)
        for key, item in (pair for value in values for pair in value.items()):
            given[key].append(item)
        names = sorted(key for key in given if key.replace("-", "_").isidentifier())
        schema["properties"] = {key: inferred_schema(given[key], depth - 1) for key in names}
        schema["required"] = [key for key in names if len(given[key]) == len(values)]
    return schema


def _inferred(name: str, arguments: list[str]) -> str:
    parameters = inferred_schema(list(map(json.loads, arguments)))
    function = {"name": unescape(name), "description": "", "parameters": parameters}
    return json.dumps({"type": "function", "function": function})


class CalledTools(Shape):
    session_id: str
    tools: list[str]
    inference_call_ids: list[str]


@step(CalledTools, scope="session")
def called_tools(
    openings: pl.DataFrame, replies: pl.DataFrame, recorded_tools: pl.DataFrame, upstream: Upstream
) -> pl.DataFrame:
    """For each session, the calls that have no tools on record, and schemas inferred from the tools that they call.

    A conversation that calls none, such as a client's errand, is not among them.
    """
    recorded = pl.col(CALL).is_in(recorded_tools["inference_call_ids"].explode().implode())
    calls = openings.filter(pl.col("used_tool").any().over("session_id", "task") & ~recorded & (not upstream))
    used = replies.select(CALL, "session_id", "tool_calls").join(calls, on=CALL, how="semi").explode("tool_calls")
    used = used.unnest("tool_calls").drop_nulls("name").group_by("session_id", "name").agg("arguments")
    schemas = pl.Series([_inferred(*tool) for tool in used.select("name", "arguments").iter_rows()], dtype=pl.String)
    tools = used.with_columns(tools=schemas).group_by("session_id").agg(pl.col("tools").sort())
    ids = calls.group_by("session_id").agg(inference_call_ids=pl.col(CALL).sort())
    return tools.join(ids, on="session_id").sort("session_id")


class _Offer(NamedTuple):
    origin: str
    tools: dict[str, str]


def _by_name(tools: list[str]) -> dict[str, str]:
    return {json.loads(tool)["function"]["name"]: tool for tool in tools}


def _standing_in(called: dict[str, str], offers: list[_Offer]) -> tuple[str, list[str]]:
    """A user's list goes before another session's. Of each kind, the first that has the most of the called tools."""
    fitting = (offer for offer in offers if offer.tools.keys() & called.keys())
    best = max(fitting, key=lambda offer: (offer.origin == "supplied", len(offer.tools.keys() & called)), default=None)
    origins, tools = ([best.origin], best.tools) if best else ([], {})
    further = [tool for name, tool in called.items() if name not in tools]
    listed = [*tools.values(), *further]
    return f"{'+'.join(origins + ['inferred'] * bool(further))}:{fingerprint(listed)}", listed


NO_TOOLS = Otherwise("no_tools", "No tools are on record for the call, and none stand in.")


@table(OfferedTools, scope="org", otherwise=[NO_TOOLS])
def offered_tools(
    recorded_tools: pl.DataFrame, called_tools: pl.DataFrame, tools_policy: ToolsPolicy, files: PolicyFiles
) -> pl.DataFrame:
    """Each distinct list of tools, with the calls that were offered it, or for which it stands in."""
    supplied = [_Offer("supplied", _by_name(list(map(json.dumps, tools)))) for tools in files(tools_policy.digest)]
    named = pl.col("inference_call_ids").list.first().str.extract(_CLIENT)
    recorded = defaultdict(list)
    for client, tools in recorded_tools.select(client=named, tools="tools").drop_nulls().iter_rows():
        recorded[client].append(_Offer("borrowed", _by_name(tools)))
    lists: dict[str, tuple[list[str], list[str]]] = {}
    for client, called, calls in called_tools.select(named.alias("client"), "tools", "inference_call_ids").iter_rows():
        key, tools = _standing_in(_by_name(called), supplied + recorded[client])
        lists.setdefault(key, (tools, []))[1].extend(calls)
    rows = [(key, tools, sorted(calls)) for key, (tools, calls) in lists.items()]
    return pl.concat([recorded_tools, pl.DataFrame(rows, schema_of(OfferedTools), orient="row")]).sort("definitions_id")
