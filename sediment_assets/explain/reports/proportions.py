"""Rates with intervals, and tests of their differences."""

import math

from scipy.stats import binomtest, false_discovery_control, fisher_exact

from sediment_assets.explain.reports.figures import rate
from sediment_assets.explain.reports.shapes import Comparison, Proportion

ALPHA = 0.05


def proportion(count: int, total: int) -> Proportion:
    low, high = binomtest(count, total).proportion_ci(1 - ALPHA, method="wilson") if total else (None, None)
    return Proportion(count=count, total=total, rate=rate(count, total), low=low, high=high)


def _tested(first: Proportion, second: Proportion) -> dict[str, float]:
    (a, a_low, a_high), (b, b_low, b_high) = ((p.count / p.total, p.low or 0, p.high or 0) for p in (first, second))
    return {
        "difference": a - b,
        "low": a - b - math.hypot(a - a_low, b_high - b),
        "high": a - b + math.hypot(a_high - a, b - b_low),
        "p_value": float(fisher_exact([[p.count, p.total - p.count] for p in (first, second)]).pvalue),
    }


def with_tests(comparisons: list[Comparison]) -> list[Comparison]:
    """Fill in the statistics, allowing for the number of tests."""
    tests = {n: _tested(c.first, c.second) for n, c in enumerate(comparisons) if c.first.total and c.second.total}
    adjusted = false_discovery_control([test["p_value"] for test in tests.values()]).tolist() if tests else []
    for test, p_value in zip(tests.values(), adjusted, strict=True):
        test |= {"adjusted_p_value": p_value, "significant": p_value < ALPHA}
    return [comparison.model_copy(update=tests.get(n)) for n, comparison in enumerate(comparisons)]
