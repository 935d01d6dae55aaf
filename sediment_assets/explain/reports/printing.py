"""Reports as tables for people. They show the main figures; the JSON has all."""

from collections.abc import Iterable, Iterator, Mapping
from functools import singledispatch
from typing import Any, NamedTuple, get_args

from sediment_assets.explain.reports.shapes import Comparison, DatasetDiagnosticsReport, Metric, ModelReport, Proportion
from sediment_assets.explain.reports.upstream_shapes import (
    AbandonmentReport,
    AbandonmentSummary,
    AcceptedWorkLifecycleReport,
    MergeDurability,
    MergeRetentionReport,
    RecoveryYieldReport,
    Stage,
)
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.outcomes.session_outcomes import SessionStatus
from sediment_assets.tables.sessions.fates import EditFate

SHOWN_SESSIONS = 20


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[Any]]


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _words(name: str) -> str:
    return name.replace("_", " ")


def figures(title: str, values: Mapping[str, Any]) -> Table:
    return Table(title, ["", "count"], [[name, value] for name, value in values.items()])


def members(title: str, shape: Shape, *names: str) -> Table:
    return figures(title, {_words(name): getattr(shape, name) for name in names})


def listing(title: str, shapes: Iterable[Shape], *names: str) -> Table:
    def cell(name: str, value: Any) -> Any:
        return percent(value) if name.endswith("rate") else round(value, 3) if isinstance(value, float) else value

    return Table(title, list(map(_words, names)), [[cell(n, getattr(shape, n)) for n in names] for shape in shapes])


def labelled(title: str, shapes: Mapping[str, Shape], *names: str) -> Table:
    _, columns, rows = listing(title, shapes.values(), *names)
    return Table(title, ["", *columns], [[_words(label), *row] for label, row in zip(shapes, rows, strict=True)])


@singledispatch
def tables(report: Shape) -> Iterator[Table]:
    raise TypeError(f"{type(report).__name__} is not a report")


@tables.register
def _recovery_yield(report: RecoveryYieldReport) -> Iterator[Table]:
    yield listing("Recoveries", [report], "total_failed_ci_runs", "recovery_pairs", "recovery_yield_rate")
    sizes = report.diff_size_distribution
    sides = {"kept": sizes.kept, f"over {sizes.max_recovery_diff_lines}": sizes.dropped}
    yield labelled("Changed lines", sides, "count", "min", "median", "p90", "max")
    yield figures("Skipped", report.skipped)


def _retention(report: MergeRetentionReport | MergeDurability) -> Table:
    ends = {"at the head": report.head, "in the merge": report.merge}
    spreads = {name: end.distribution for name, end in ends.items()}
    title, columns, rows = labelled("Share of added text kept", spreads, "count", "mean", "median", "p10", "p90")
    under = [[percent(mark.rate) for mark in end.thresholds] for end in ends.values()]
    marks = [f"under {mark.threshold}" for mark in report.head.thresholds]
    return Table(title, columns + marks, [row + more for row, more in zip(rows, under, strict=True)])


@tables.register
def _merge_retention(report: MergeRetentionReport) -> Iterator[Table]:
    counts = ["attributed_file_candidates", "candidates_joined_to_merge", "scored_rows", "explicit_accept_rows"]
    yield members("Attributed files", report, *counts, "joined_pull_requests", "scored_pull_requests")
    yield _retention(report)
    yield figures("In no single merge", report.membership)
    yield figures("Not scored", report.scoring_skips)


@tables.register
def _abandonment(report: AbandonmentReport) -> Iterator[Table]:
    statuses = [outcome.status for outcome in report.accepted_session_outcomes]
    counts = {_words(status): statuses.count(status) for status in get_args(SessionStatus)}
    yield figures(f"Sessions as of {report.as_of}" if report.as_of else "Sessions", counts)
    newest = sorted(report.abandoned_sessions, key=lambda session: session.last_decision_at, reverse=True)
    columns = ["session_id", "accepted_decisions", "explicit_accepted_decisions", "last_decision_at"]
    yield listing(f"Last to be abandoned, after {report.grace_horizon_days} days", newest[:SHOWN_SESSIONS], *columns)
    yield figures("No negative completion", report.skipped)


@tables.register
def _lifecycle(report: AcceptedWorkLifecycleReport) -> Iterator[Table]:
    work = report.accepted_work
    stages = {name: stage for name, stage in work if isinstance(stage, Stage)}
    yield members("Calls that a person accepted", work, "accepted_calls", "ci_passed", "ci_failed")
    yield labelled("How far they got", stages, "count", "denominator", "rate", "initial_rate")
    yield figures("Why not further", work.skips)
    yield listing("Whose they were", report.strata, "dimension", "repo", "value", "accepted_calls")
    yield members("Observed edits", report.edit_retention, *reversed(get_args(EditFate)))
    yield _retention(report.merge_durability)
    yield members("Sessions", report.session_attrition, *get_args(SessionStatus))
    yield listing("Rework", report.rework, "name", "count", "denominator", "rate")


def _with_interval(share: Proportion) -> str | None:
    return f"{share.rate:.1%} ({share.low:.1%} to {share.high:.1%}) of {share.total}" if share.total else None


def _abandoned(summary: AbandonmentSummary) -> Table:
    return members("Abandoned work", summary, "abandoned_sessions", "implicit_only_sessions", "negative_completions")


def _comparison(test: Comparison) -> list[str | None]:
    named = [_words(test.metric), test.first_model, test.second_model]
    if test.p_value is None:
        return [*named, None, None, None, "too little data"]
    interval = f"{test.difference:+.1%} ({test.low:+.1%} to {test.high:+.1%})"
    verdict = "they differ" if test.significant else "no clear difference"
    return [*named, interval, f"{test.p_value:.3g}", f"{test.adjusted_p_value:.3g}", verdict]


@tables.register
def _model(report: ModelReport) -> Iterator[Table]:
    counts = ["calls", "sessions", "input_tokens", "output_tokens", "explicit_accepts", "explicit_rejects"]
    yield listing("Models", report.models, "model", *counts)
    metrics = get_args(Metric)
    rates = [[row.model, *(_with_interval(getattr(row, name)) for name in metrics)] for row in report.models]
    yield Table("Rates, with 95% intervals", ["model", *map(_words, metrics)], rates)
    sums = [[row.model, cost.amount, cost.currency, cost.priced_calls] for row in report.models for cost in row.costs]
    yield Table(f"Costs by {report.price_manifest_id}", ["model", "amount", "currency", "calls"], sums)
    gaps = [[row.model, *gap] for row in report.models for gap in row.unpriced_calls.items()]
    yield Table("Not priced", ["model", "reason", "calls"], gaps)
    columns = ["", "first", "second", "first less second", "p", "adjusted p", ""]
    yield Table("Fisher's exact test", columns, list(map(_comparison, report.comparisons)))
    yield _abandoned(report.abandonment)


@tables.register
def _diagnostics(report: DatasetDiagnosticsReport) -> Iterator[Table]:
    yield listing("Training sets", [report.sft, report.dpo], "recipe", "rows", "prompts_in_both_splits")
    for rows in (report.sft, report.dpo):
        yield figures(f"{rows.recipe} by model", rows.by_model)
        yield figures(f"{rows.recipe} by split", rows.by_split)
        yield labelled(f"{rows.recipe}: confidence", rows.confidence, "count", "mean", "median", "p10", "p90")
        yield Table(f"{rows.recipe}: one prompt on both sides", ["eval call", "train call"], rows.leak_examples)
        yield figures(f"{rows.recipe}: skipped", rows.skipped)
    buckets = report.dpo_buckets
    yield figures(
        "DPO requests",
        {"all": buckets.sizes.count, "capped": buckets.capped, "near duplicates": buckets.near_duplicates},
    )
    alike = [[*pair.inference_call_ids, round(pair.similarity, 3)] for pair in buckets.near_duplicate_examples]
    yield Table("Near duplicates", ["call", "call", "similarity"], alike)
    yield figures("Fates of edits", report.fates)
    yield _abandoned(report.abandonment)
