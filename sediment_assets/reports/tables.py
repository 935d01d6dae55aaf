"""Reports as tables for people. They show the main figures; the JSON has all."""

from collections.abc import Iterable, Iterator, Mapping
from functools import singledispatch
from typing import Any, NamedTuple, get_args

from sediment_assets.contracts import reports
from sediment_assets.contracts.measures import EditFate, SessionStatus
from sediment_assets.contracts.shape import Shape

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
def _recovery_yield(report: reports.RecoveryYieldReport) -> Iterator[Table]:
    yield listing("Recoveries", [report], "total_failed_ci_runs", "recovery_pairs", "recovery_yield_rate")
    sizes = report.diff_size_distribution
    sides = {"kept": sizes.kept, f"over {sizes.max_recovery_diff_lines}": sizes.dropped}
    yield labelled("Changed lines", sides, "count", "min", "median", "p90", "max")
    yield figures("Skipped", report.skipped)


def _retention(report: reports.MergeRetentionReport | reports.MergeDurability) -> Table:
    ends = {"at the head": report.head, "in the merge": report.merge}
    spreads = {name: end.distribution for name, end in ends.items()}
    title, columns, rows = labelled("Share of added text kept", spreads, "count", "mean", "median", "p10", "p90")
    under = [[percent(mark.rate) for mark in end.thresholds] for end in ends.values()]
    marks = [f"under {mark.threshold}" for mark in report.head.thresholds]
    return Table(title, columns + marks, [row + more for row, more in zip(rows, under, strict=True)])


@tables.register
def _merge_retention(report: reports.MergeRetentionReport) -> Iterator[Table]:
    counts = ["attributed_file_candidates", "candidates_joined_to_merge", "scored_rows", "explicit_accept_rows"]
    yield members("Attributed files", report, *counts, "joined_pull_requests", "scored_pull_requests")
    yield _retention(report)
    yield figures("In no single merge", report.membership)
    yield figures("Not scored", report.scoring_skips)


@tables.register
def _abandonment(report: reports.AbandonmentReport) -> Iterator[Table]:
    statuses = [outcome.status for outcome in report.accepted_session_outcomes]
    counts = {_words(status): statuses.count(status) for status in get_args(SessionStatus)}
    yield figures(f"Sessions as of {report.as_of}" if report.as_of else "Sessions", counts)
    newest = sorted(report.abandoned_sessions, key=lambda session: session.last_decision_at, reverse=True)
    columns = ["session_id", "accepted_decisions", "explicit_accepted_decisions", "last_decision_at"]
    yield listing(f"Last to be abandoned, after {report.grace_horizon_days} days", newest[:SHOWN_SESSIONS], *columns)
    yield figures("No negative completion", report.skipped)


@tables.register
def _lifecycle(report: reports.AcceptedWorkLifecycleReport) -> Iterator[Table]:
    work = report.accepted_work
    stages = {name: stage for name, stage in work if isinstance(stage, reports.Stage)}
    yield members("Calls that a person accepted", work, "accepted_calls", "ci_passed", "ci_failed")
    yield labelled("How far they got", stages, "count", "denominator", "rate", "initial_rate")
    yield figures("Why not further", work.skips)
    yield listing("Whose they were", report.strata, "dimension", "repo", "value", "accepted_calls")
    yield members("Observed edits", report.edit_retention, *reversed(get_args(EditFate)))
    yield _retention(report.merge_durability)
    yield members("Sessions", report.session_attrition, *get_args(SessionStatus))
    yield listing("Rework", report.rework, "name", "count", "denominator", "rate")
