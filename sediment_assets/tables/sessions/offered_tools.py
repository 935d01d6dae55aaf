"""The tools that go with each call. Where its source recorded none, others stand in."""

import json
from collections import defaultdict
from typing import Any, NamedTuple, get_args

import polars as pl

from sediment_assets.engine.services import PolicyFiles, Upstream
from sediment_assets.engine.table import Blocks, Otherwise, Via, step, table
from sediment_assets.frames import CALL, attach
from sediment_assets.policy.policy import ToolsPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import AgentHarness
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import fingerprint, unescape
from sediment_assets.tables.sessions.requests import NamedTools, OfferedTools, defined_tools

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
    key: str = about("The `definitions_id` of the calls' tools, or else a name for the client and the called tools.")
    client: str | None
    recorded: bool
    tools: list[str] = about("Schemas inferred from the tools that the calls call, if they have none on record.")
    inference_call_ids: list[str]


@step(CalledTools, scope="session", via={"tool_definitions": Via("named_tools", ["definitions_id"])})
def called_tools(
    openings: pl.DataFrame,
    replies: pl.DataFrame,
    named_tools: pl.DataFrame,
    tool_definitions: pl.DataFrame,
    upstream: Upstream,
) -> pl.DataFrame:
    """For each session, the calls that have each list of tools on record, and those that have none.

    A conversation that has none and calls none, such as a client's errand, is not among them.
    """
    on_record = named_tools.join(tool_definitions, on="definitions_id", how="semi")
    recorded = pl.col(CALL).is_in(on_record["inference_call_ids"].explode().implode())
    calls = openings.filter(pl.col("used_tool").any().over("session_id", "task") & ~recorded & (not upstream))
    used = replies.select(CALL, "session_id", "tool_calls").join(calls, on=CALL, how="semi").explode("tool_calls")
    used = used.unnest("tool_calls").drop_nulls("name").group_by("session_id", "name").agg("arguments")
    schemas = pl.Series([_inferred(*tool) for tool in used.select("name", "arguments").iter_rows()], dtype=pl.String)
    tools = used.with_columns(tools=schemas).group_by("session_id").agg(pl.col("tools").sort())
    ids = calls.group_by("session_id").agg(inference_call_ids=pl.col(CALL).sort())
    client = pl.col("inference_call_ids").list.first().str.extract(_CLIENT)
    rows = pl.concat([on_record, tools.join(ids, on="session_id")], how="diagonal").with_columns(client=client)
    rows = rows.with_columns(pl.col("tools").fill_null([]), recorded=pl.col("definitions_id").is_not_null())
    key = pl.coalesce("definitions_id", pl.format("called {}", pl.struct("client", "tools").hash()))
    return rows.with_columns(key=key).sort("session_id", "key")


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


def _firsts(called_tools: pl.DataFrame) -> pl.DataFrame:
    """For each key, the row with the first call. Its client is that of a list on record."""
    return called_tools.sort(pl.col("inference_call_ids").list.first()).unique("key", keep="first")


class ToolList(Shape):
    key: str
    definitions_id: str
    tools: list[str]


@step(ToolList, scope="org")
def tool_lists(
    called_tools: Blocks, tool_definitions: pl.DataFrame, tools_policy: ToolsPolicy, files: PolicyFiles
) -> pl.DataFrame:
    """For each `key` of `called_tools`, the list of tools that is on record, or that stands in."""
    firsts = pl.concat(_firsts(block.with_columns(pl.col("inference_call_ids").list.head(1))) for block in called_tools)
    kinds = _firsts(firsts).sort("key")
    on_record = kinds.filter("recorded").select("key", "client", definitions_id="key")
    on_record = on_record.join(defined_tools(tool_definitions), on="definitions_id", maintain_order="left")
    supplied = [_Offer("supplied", _by_name(list(map(json.dumps, tools)))) for tools in files(tools_policy.digest)]
    recorded = defaultdict(list)
    for client, tools in on_record.select("client", "tools").drop_nulls().iter_rows():
        recorded[client].append(_Offer("borrowed", _by_name(tools)))
    stand_ins = [
        (key, *_standing_in(_by_name(called), supplied + recorded[client]))
        for key, client, called in kinds.filter(~pl.col("recorded")).select("key", "client", "tools").iter_rows()
    ]
    return pl.concat([on_record.drop("client"), pl.DataFrame(stand_ins, schema_of(ToolList), orient="row")])


class SessionTools(NamedTools):
    tools: list[str]


@step(SessionTools, scope="session", via={"tool_lists": Via("called_tools", ["key"])})
def session_tools(called_tools: pl.DataFrame, tool_lists: pl.DataFrame) -> pl.DataFrame:
    """What other steps read of `offered_tools`, whose rows grow with every call."""
    return attach(called_tools.drop("tools"), tool_lists, "key")


NO_TOOLS = Otherwise("no_tools", "No tools are on record for the call, and none stand in.")


@table(OfferedTools, scope="org", otherwise=[NO_TOOLS])
def offered_tools(called_tools: Blocks, tool_lists: pl.DataFrame) -> pl.DataFrame:
    """Each distinct list of tools, with the calls that were offered it, or for which it stands in."""
    calls = pl.concat(block.select("key", "inference_call_ids") for block in called_tools).join(tool_lists, on="key")
    ids = calls.group_by("definitions_id").agg(pl.col("inference_call_ids").explode().sort())
    return tool_lists.drop("key").unique("definitions_id").join(ids, on="definitions_id").sort("definitions_id")
