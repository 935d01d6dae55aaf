"""A user's code location: the guide's example, and further assets."""

import re
from pathlib import Path

import dagster as dg
import polars as pl

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "dagster.md"
guide = {}
exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.S)[1], guide)


@dg.asset(partitions_def=guide["generations"])
def good_ids(good_sessions: pl.DataFrame) -> list[str]:
    return sorted(good_sessions["session_id"])


@dg.asset
def all_text(inference_calls: pl.DataFrame, messages: pl.DataFrame) -> pl.DataFrame:
    return messages.with_columns(calls=inference_calls.height)


defs = dg.Definitions.merge(guide["defs"], dg.Definitions(assets=[good_ids, all_text]))


def job(selection="*", **options):
    asked = dg.define_asset_job("own", selection, **options)
    return dg.Definitions.merge(defs, dg.Definitions(jobs=[asked])).resolve_job_def("own")


def job_in_processes():
    return job(["session_rewards", "good_sessions", "good_ids"], executor_def=dg.multiprocess_executor)
