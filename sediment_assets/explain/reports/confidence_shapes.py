"""The three reports on labels' confidence, as JSON and as tables."""

from collections.abc import Iterator
from typing import Annotated

from sediment_assets.explain.reports.printing import Table, figures, listing, tables
from sediment_assets.explain.reports.shapes import GenerationKey
from sediment_assets.explain.reports.upstream_shapes import Counters, Distribution
from sediment_assets.shapes.shape import Shape, about

Recipe = Annotated[str, about("The SFT recipe that judged the labels.")]


class InspectedLabel(Shape):
    """One call's work on one file, with the factors of its confidence."""

    inference_call_id: str = about("The call.")
    session_id: str = about("Its session.")
    repo: str | None = about("The repository; null if the work is in no commit.")
    commit_sha: str | None = about("The commit.")
    file_path: str | None = about("The file.")
    completion_snippet: str = about("The start of the response, redacted as in an export.")
    attribution_source: str | None = about("How the call was tied to the commit.")
    decision_branch: str = about("What the decisions on it come to.")
    ci_bucket: str = about("ci_pass, ci_fail, or ci_absent without a verdict.")
    decision_factor: float = about("The factor of the decisions.")
    ci_factor: float = about("That of CI's verdict.")
    ci_reliability: float | None = about("That of its reliability, if there is a verdict.")
    similarity_factor: float = about("That of a match by text alone.")
    confidence: float | None = about("Their product, at most 1; null with neither a decision nor CI.")
    eligibility_source: str | None = about("The evidence that the recipe asks for, if the label has it.")
    objection: str | None = about("What keeps it out of the recipe, whatever its confidence.")
    human_judgment: None = about("For whoever judges the sample to fill in.", default=None)


class ConfidenceSample(Shape, schema="derived-artifacts/confidence-sample/v1", own=True):
    """Labels of each kind of evidence, for a person to judge."""

    generation: GenerationKey
    recipe: Recipe
    strata: Counters = about("All the labels, by decision branch and CI bucket.")
    rows: list[InspectedLabel] = about("The sample, which takes from each of those in turn.")


class Trial(Shape):
    """The labels, with one weight changed."""

    knob: str = about("The weight.")
    value: float = about("Its value in this trial.")
    affected_labels: int = about("The labels whose confidence changes.")
    sft_eligible_count: int = about("Those that the recipe would admit, before it keeps one for each call.")
    sft_eligible_delta: int = about("How many more that is than with the usual weights.")
    all_confidences: Distribution = about("Of all labels.")
    sft_confidences: Distribution = about("Of the admitted ones.")


class SensitivityReport(Shape, schema="derived-artifacts/confidence-sensitivity/v1", own=True):
    """How much each weight of the confidence matters."""

    generation: GenerationKey
    recipe: Recipe
    min_confidence: float = about("The floor that was applied.")
    trials: list[Trial] = about("One for each value of each weight.")


class LatencyBucket(Shape):
    """Decisions that came about equally soon after their calls."""

    decisions: int = about("How many.")
    accept_rate: float = about("The share that took the edit.")
    min_latency_ms: float = about("The shortest time from a call to its decision.")
    max_latency_ms: float = about("The longest.")
    mean_latency_ms: float = about("The mean.")
    mean_confidence: float | None = about("The mean confidence of their labels.")


class LatencyReport(Shape, schema="derived-artifacts/decision-latency/v1", own=True):
    """Whether quick decisions differ from slow ones."""

    generation: GenerationKey
    buckets: list[LatencyBucket] = about("Of equal size, the quickest first.")
    skipped_decisions: Counters = about("What could not be timed, by reason.")


@tables.register
def _sample(report: ConfidenceSample) -> Iterator[Table]:
    yield figures("Labels", report.strata)
    names = ["inference_call_id", "file_path", "decision_branch", "ci_bucket", "confidence", "objection"]
    yield listing("The sample; `sediment why` tells of each call", report.rows, *names)


@tables.register
def _sensitivity(report: SensitivityReport) -> Iterator[Table]:
    counts = ["affected_labels", "sft_eligible_count", "sft_eligible_delta"]
    title, columns, rows = listing(f"{report.recipe}, one weight changed", report.trials, "knob", "value", *counts)
    means = listing("", (trial.all_confidences for trial in report.trials), "mean").rows
    yield Table(title, [*columns, "mean confidence"], [row + mean for row, mean in zip(rows, means, strict=True)])


@tables.register
def _latency(report: LatencyReport) -> Iterator[Table]:
    yield listing("Decisions, the quickest first", report.buckets, *LatencyBucket.model_fields)
    yield figures("Not timed", report.skipped_decisions)
