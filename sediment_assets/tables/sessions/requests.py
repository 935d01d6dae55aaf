"""How faithful each call's prompt is, and the tools that went with it."""

import json

import polars as pl

from sediment_assets.chat.shapes import Tools
from sediment_assets.chat.tools import function_schemas
from sediment_assets.engine.table import Via, step
from sediment_assets.facts.messages import PAYLOAD_ROWS, Messages
from sediment_assets.frames import CALL, Derived, attach
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.scalars import Id
from sediment_assets.shapes.shape import Shape, about

FIDELITY = ["flags", "prompt_exact"]
STAND_IN = r"^((?:supplied|borrowed|inferred)(?:\+inferred)?):"
_OFFERED = ["gateway_provider", "model_call_id"]
_LISTS = pl.Schema({"definitions_id": pl.String(), "tools": pl.List(pl.String)})


def _request(payload: str) -> tuple[list[str], bool | None, str | None]:
    match json.loads(payload):
        case {"flags": list(flags), "exact": bool(exact)} as raw:
            return sorted(map(str, flags)), exact, str(raw.get("definitions_id", "")) or None
        case {"flags": list(flags), "source": "litellm"}:  # stored before readers said whether a prompt is exact
            return sorted(map(str, flags)), None, None
        case {"flags": list(flags)}:
            return sorted({*map(str, flags), "reconstructed"}), False, None
    return [], None, None


class _Stated(Shape):
    flags: list[str]
    prompt_exact: bool | None
    definitions_id: str | None


class Request(_Stated):
    inference_call_id: str
    session_id: str


@step(Request, scope="session")
def requests(inference_calls: pl.DataFrame, messages: Messages) -> Derived:
    """What its reader said of each call's request: `flags`, `prompt_exact`, and the `definitions_id` of its tools."""
    calls = inference_calls.filter((pl.col("gateway_provider") == "unknown") | pl.col(CALL).str.starts_with("litellm:"))
    said = [_request(text) for batch in calls.iter_slices(PAYLOAD_ROWS) for text in messages.payloads(batch["raw"])]
    return Derived(calls.select(CALL, "session_id").hstack(pl.DataFrame(said, schema_of(_Stated), orient="row")))


class OfferedTools(Shape, schema="derived-bundle/offered-tools/v1", own=True):
    """One distinct list of tools, and the calls that were offered it."""

    definitions_id: Id = about(
        "The list, in tool_definitions. That of a stand-in starts with `supplied`, `borrowed` or `inferred`."
    )
    tools: Tools
    inference_call_ids: list[Id] = about("The calls, sorted.")


class NamedTools(Shape):
    session_id: str
    definitions_id: str
    inference_call_ids: list[str]


@step(NamedTools, scope="session", via={"tool_offers": Via("inference_calls", _OFFERED)})
def named_tools(requests: pl.DataFrame, inference_calls: pl.DataFrame, tool_offers: pl.DataFrame) -> pl.DataFrame:
    """Each list of tools that a session's calls are said to have been offered, with those calls."""
    offers = inference_calls.select(CALL, "session_id", *_OFFERED).join(tool_offers, on=_OFFERED).sort("offer_id")
    named = pl.concat(rows.select(CALL, "session_id", "definitions_id") for rows in (requests, offers)).drop_nulls()
    lists = named.unique(CALL, keep="first").group_by("session_id", "definitions_id")
    return lists.agg(inference_call_ids=pl.col(CALL).sort()).sort("session_id", "definitions_id")


def defined_tools(tool_definitions: pl.DataFrame) -> pl.DataFrame:
    """The `tools` of each `definitions_id`, as function schemas."""
    lists = [
        (key, list(map(json.dumps, function_schemas(json.loads(raw).get("tools")))))
        for key, raw in tool_definitions.select("definitions_id", "raw").iter_rows()
    ]
    return pl.DataFrame(lists, _LISTS, orient="row")


def with_request(rows: pl.DataFrame, requests: pl.DataFrame, session_tools: pl.DataFrame) -> pl.DataFrame:
    """Add the `definitions_id` of each call's tools, and how faithful its prompt is. Flags tell of stand-in tools."""
    origins = pl.col("definitions_id").str.extract(STAND_IN).str.split("+").list.eval("tools_" + pl.element())
    lists = session_tools.select("definitions_id", origins=origins, inference_call_id="inference_call_ids")
    rows = attach(attach(rows, lists.explode(CALL), CALL), requests.select(CALL, *FIDELITY), CALL)
    return rows.with_columns(pl.concat_list("flags", "origins").list.sort()).drop("origins")


def described(
    rows: pl.DataFrame, requests: pl.DataFrame, session_tools: pl.DataFrame, session_sides: pl.DataFrame
) -> pl.DataFrame:
    """Add each row's `split`, the `tools` of its call, and how faithful its prompt is."""
    rows = with_request(rows.drop("tools"), requests, session_tools)
    rows = attach(
        attach(rows, session_tools.select(*_LISTS).unique("definitions_id"), "definitions_id"),
        session_sides,
        "session_id",
    )
    return rows.with_columns(prompt_reconstructed=pl.col("flags").list.contains("reconstructed"))
