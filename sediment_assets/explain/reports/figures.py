"""The few sums that reports share."""

import statistics
from collections.abc import Sequence

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.upstream_shapes import Distribution
from sediment_assets.shapes.shape import Stamp
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.fields import Provenance
from sediment_assets.tables.outcomes.decided_sessions import EXPLICIT_ACCEPT
from sediment_assets.tables.sessions.call_decisions import call_decisions


def rate(count: float, total: int) -> float | None:
    return count / total if total else None


def counts_of(values: pl.Series) -> dict[str, int]:
    return {unescape(value): count for value, count in sorted(values.value_counts().iter_rows())}


def _percentile(ordered: Sequence[float], fraction: float) -> float:
    place, weight = divmod((len(ordered) - 1) * fraction, 1)
    return ordered[int(place)] * (1 - weight) + ordered[min(int(place) + 1, len(ordered) - 1)] * weight


def distribution(scores: pl.Series) -> Distribution:
    if not (ordered := scores.drop_nulls().sort().to_list()):
        return Distribution(count=0, mean=None, median=None, p10=None, p90=None)
    centre = {"mean": statistics.fmean(ordered), "median": statistics.median(ordered)}
    return Distribution(count=len(ordered), p10=_percentile(ordered, 0.1), p90=_percentile(ordered, 0.9), **centre)


def provenance(build: Build, stamp: Stamp) -> Provenance:
    return Provenance.model_validate(build.snapshot.origin.provenance(stamp))


def attached_decisions(build: Build) -> pl.DataFrame:
    """Each decision that joins a call, with that call."""
    fields = pl.col("decisions").struct.field("session_id", "agent_harness", "accepted", "explicit")
    return build.rows(call_decisions).explode("decisions").select("inference_call_id", fields)


def accepted_calls(decisions: pl.DataFrame) -> pl.DataFrame:
    """The calls that a person accepted, whatever else was decided about them."""
    return decisions.filter(EXPLICIT_ACCEPT).select("inference_call_id", "session_id").unique()
