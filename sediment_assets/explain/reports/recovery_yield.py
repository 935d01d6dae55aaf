"""How many CI failures gave a recovery."""

import math
import statistics
from bisect import bisect_left
from collections import Counter
from itertools import pairwise

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.figures import rate
from sediment_assets.explain.reports.upstream_shapes import DiffSizes, RecoveryYieldReport, Sizes
from sediment_assets.export.upstream_counters import pair_counters
from sediment_assets.tables.outcomes.recovery_samples import MAX_CHANGED_LINES, recovery_samples

_TOPS = [0, 5, 10, 25, 50, 100, 200, 500, 1000]
_BUCKETS = ["0", *(f"{low + 1}-{high}" for low, high in pairwise(_TOPS)), f">{_TOPS[-1]}"]


def sizes(lines: list[int]) -> Sizes:
    ordered = sorted(lines)
    return Sizes(
        count=len(ordered),
        min=min(ordered, default=None),
        median=statistics.median(ordered) if ordered else None,
        p90=ordered[math.ceil(len(ordered) * 0.9) - 1] if ordered else None,
        max=max(ordered, default=None),
        histogram=Counter(_BUCKETS[bisect_left(_TOPS, size)] for size in ordered),
    )


def recovery_yield(build: Build) -> RecoveryYieldReport:
    failures, kept = build.rows("ci_outcomes").filter(result="failed").height, build.rows(recovery_samples)
    dropped = build.skips(recovery_samples).filter(reason="diff_oversized")["detail"].cast(pl.Int64)
    return RecoveryYieldReport(
        total_failed_ci_runs=failures,
        recovery_pairs=kept.height,
        recovery_yield_rate=rate(kept.height, failures) or 0.0,
        skipped=pair_counters(build),
        diff_size_distribution=DiffSizes(
            max_recovery_diff_lines=MAX_CHANGED_LINES,
            kept=sizes(kept["changed_lines"].to_list()),
            dropped=sizes(dropped.to_list()),
        ),
    )
