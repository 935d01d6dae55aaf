"""The tools of each call, for the tables whose own `tools` column must stay empty."""

import json

import polars as pl

from sediment_assets.chat.tools import Offered
from sediment_assets.engine.build import Build
from sediment_assets.engine.generations import Snapshot
from sediment_assets.engine.lakehouse.messages import StoredMessages
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import file_keys, find_build, scan_files
from sediment_assets.engine.publishing.redacting import Redactor
from sediment_assets.errors import InputError
from sediment_assets.tables.sessions.offered_tools import offered_tools
from sediment_assets.tables.sessions.requests import defined_tools, named_tools, requests


def _by_call(lists: pl.DataFrame) -> Offered:
    offered: Offered = {}
    for row in lists.iter_rows(named=True):
        schemas = list(map(json.loads, row["tools"]))
        offered |= dict.fromkeys(row["inference_call_ids"], schemas)
    return offered


def tools_of(store: Store, snapshot: Snapshot | None) -> Offered:
    """Those of a finished build. One that has no table of them has only what its facts recorded."""
    found = find_build(store, snapshot.build_id) if snapshot else None
    if found and (keys := file_keys(*found).get(offered_tools.name)) is not None:
        return _by_call(scan_files(store, keys).collect())
    if not (snapshot and snapshot.fact_versions.get("tool_definitions")):
        return {}
    if (facts := store.facts_of(snapshot)) is None:
        raise InputError("the fact tables no longer hold the tools that the build read; run `sediment build`")
    calls = facts.visible("inference_calls").drop("input_messages", "output_messages").collect()
    offers, definitions = (facts.visible(table).collect() for table in ("tool_offers", "tool_definitions"))
    messages, policy = StoredMessages(facts), snapshot.policy.redaction
    named = named_tools(requests(calls, messages).rows, calls, offers).rows.group_by("definitions_id")
    lists = defined_tools(definitions).join(named.agg(pl.col("inference_call_ids").explode()), on="definitions_id")
    return _by_call(Redactor(messages, policy).rows(lists) if policy else lists)


def tools_for(build: Build) -> Offered:
    """Those of a build of the lakehouse, or those that a bundle carries."""
    if build.snapshot.fact_versions:
        return tools_of(build.store, build.snapshot)
    return _by_call(build.published(offered_tools.name))
