"""Whether `label_confidence` can be trusted: a sample to judge, its sensitivity to each weight, and to haste."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.confidence_shapes import (
    ConfidenceSample,
    InspectedLabel,
    LatencyBucket,
    LatencyReport,
    SensitivityReport,
    Trial,
)
from sediment_assets.explain.reports.figures import counts_of, distribution
from sediment_assets.frames import CALL, FILE, attach, first_reason
from sediment_assets.shapes.text import fingerprint, unescape
from sediment_assets.tables.training.labels import BASELINE, CI_FACTORS, IMPLICIT_ACCEPT, IMPLICIT_REJECT
from sediment_assets.tables.training.sft import ABANDONED, REJECTED, SftRecipe, eligibility

SNIPPET = 200
KNOBS: dict[str, tuple[float, list[float]]] = {
    "explicit_accept_confidence": (1.0, [0.8, 0.9, 1.0]),
    "explicit_reject_confidence": (0.0, [0.0, 0.1, 0.2]),
    "baseline_confidence": (BASELINE, [0.4, 0.5, 0.6, 0.7, 0.8]),
    "implicit_accept_multiplier": (IMPLICIT_ACCEPT, [1.0, 1.1, 1.2, 1.3, 1.4, 1.5]),
    "implicit_reject_multiplier": (IMPLICIT_REJECT, [0.5, 0.7, 0.9, 1.0, 1.1]),
    "ci_pass_multiplier": (CI_FACTORS["passed"], [1.0, 1.1, 1.2, 1.3]),
    "ci_fail_multiplier": (CI_FACTORS["failed"], [0.5, 0.7, 0.9, 1.0]),
    "ci_resolution.clean_reliability": (1.0, [0.8, 0.9, 1.0]),
    "ci_resolution.suspected_flake_reliability": (0.0, [0.0, 0.25, 0.5, 0.75, 1.0]),
    "ci_resolution.non_verdict_reliability": (1.0, [0.5, 0.75, 1.0]),
}
"""Each weight's value, and those that are tried."""
_STRATUM = ["decision_branch", "ci_bucket"]


def _labels(build: Build, recipe: SftRecipe) -> pl.DataFrame:
    """Those that the recipe judges. One without an `objection` lacks only enough confidence."""
    labels = build.rows("labels")
    if recipe == "sft_curated":
        kept = build.rows("kept_labels")
        labels = pl.concat([labels.join(kept, on=CALL, how="anti"), kept], how="diagonal_relaxed")
    vetoes = first_reason(
        conflicting_evidence=pl.col("conflicting"),
        abandoned=ABANDONED,
        explicit_reject=REJECTED | pl.col("partly_refused"),
    )
    return eligibility(labels, recipe).with_columns(
        objection=pl.coalesce(vetoes, "objection"),
        decision_branch="branch",
        ci_bucket=pl.col("verdict").replace_strict({"passed": "ci_pass", "failed": "ci_fail"}, default="ci_absent"),
    )


def sample(build: Build, recipe: SftRecipe, size: int) -> ConfidenceSample:
    """Each kind of evidence gives a label in turn, so that rare kinds are seen. A build has one sample."""
    labels = _labels(build, recipe)
    lots = pl.Series([fingerprint(*key) for key in labels.select(CALL, *FILE).rows()], dtype=pl.String)
    drawn = labels.with_columns(lot=lots).sort("lot").with_columns(turn=pl.int_range(pl.len()).over(_STRATUM))
    drawn = drawn.sort("turn", *_STRATUM).head(size).sort(*_STRATUM, "lot")
    drawn = attach(drawn, build.rows("replies").select(CALL, "completion"), CALL)
    clean = build.cleaner or str  # a sample is passed around
    rows = [
        InspectedLabel.model_validate(
            {name: row[name] for name in InspectedLabel.model_fields if name in row}
            | {"completion_snippet": clean(unescape(row["completion"] or ""))[:SNIPPET]}
        )
        for row in drawn.iter_rows(named=True)
    ]
    strata = counts_of(labels.select(pl.concat_str(_STRATUM, separator=", ")).to_series())
    return ConfidenceSample(generation=build.snapshot.generation, recipe=recipe, strata=strata, rows=rows)


def weighed(weights: Mapping[str, float]) -> pl.Expr:
    """A label's confidence with these weights. An implicit accept lies between two, by the share that was kept."""
    base, low, high = (
        weights[name] for name in ("baseline_confidence", "implicit_reject_multiplier", "implicit_accept_multiplier")
    )
    kept = ((pl.col("decision_factor") / BASELINE - IMPLICIT_REJECT) / (IMPLICIT_ACCEPT - IMPLICIT_REJECT)).round(12)
    fixed = {
        "abandoned": 0.0,
        "no_decision": base,
        "explicit_reject": weights["explicit_reject_confidence"],
        "explicit_accept": weights["explicit_accept_confidence"],
        "implicit_reject": base * low,
        "implicit_accept_codex_neutral": base,
    }
    decision = pl.coalesce(pl.col("branch").replace_strict(fixed, default=None), base * (low + (high - low) * kept))
    verdict, by_ci = (
        pl.col("verdict"),
        {"passed": weights["ci_pass_multiplier"], "failed": weights["ci_fail_multiplier"]},
    )
    reliability = pl.coalesce(
        pl.when(pl.col("ci_outcome_ids").list.len() == 0).then(1.0),
        pl.when(verdict.is_null()).then(weights["ci_resolution.non_verdict_reliability"]),
        pl.when("suspected_flake").then(weights["ci_resolution.suspected_flake_reliability"]),
        weights["ci_resolution.clean_reliability"],
    )
    product = decision * verdict.replace_strict(by_ci, default=1.0) * reliability * pl.col("similarity_factor")
    return pl.when(pl.col("confidence").is_not_null()).then(product.clip(0.0, 1.0))


def sensitivity(
    build: Build, recipe: SftRecipe, grids: Mapping[str, Sequence[float]], floor: float
) -> SensitivityReport:
    labels, usual = _labels(build, recipe), {knob: value for knob, (value, _) in KNOBS.items()}

    def scored(weights: Mapping[str, float]) -> tuple[pl.Series, pl.Series]:
        scores = labels.select(weighed(weights)).to_series()
        return scores, scores.filter(labels["objection"].is_null() & (scores >= floor))

    def trials() -> Iterator[Trial]:
        before, admitted = scored(usual)
        for knob, value in ((knob, value) for knob, values in grids.items() for value in values):
            scores, eligible = scored(usual | {knob: value})
            yield Trial(
                knob=knob,
                value=value,
                affected_labels=int(((scores - before).abs() > 1e-9).sum()),
                sft_eligible_count=len(eligible),
                sft_eligible_delta=len(eligible) - len(admitted),
                all_confidences=distribution(scores),
                sft_confidences=distribution(eligible),
            )

    generation = build.snapshot.generation
    return SensitivityReport(generation=generation, recipe=recipe, min_confidence=floor, trials=list(trials()))


def latencies(build: Build, count: int) -> LatencyReport:
    """How long after its call each decision came. A score that was taken later says nothing of that."""
    confidences = build.rows("labels").select(CALL, *FILE, "confidence")
    rows = (
        build.rows("attributed_completions").select(CALL, *FILE, "decisions").explode("decisions", empty_as_null=True)
    )
    rows = attach(rows, build.rows("call_traits").select(CALL, "observed_at"), CALL)
    rows, decision = rows.join(confidences, on=[CALL, *FILE], nulls_equal=True), pl.col("decisions").struct
    rows = rows.with_columns(
        accepted=decision["accepted"],
        ms=(decision["occurred_at"] - pl.col("observed_at")).dt.total_microseconds() / 1000,
    ).with_columns(
        first_reason(
            no_decision=pl.col("decisions").is_null(),
            missing_inference_call=pl.col("observed_at").is_null(),
            observation_delay=decision["observation_delay_ms"] > 0,
            negative_latency=pl.col("ms") < 0,
        )
    )
    timed = rows.filter(pl.col("reason").is_null()).sort("ms", CALL, *FILE)
    count = min(count, timed.height)
    parts = (timed[number * timed.height // count : (number + 1) * timed.height // count] for number in range(count))
    buckets = [
        LatencyBucket.model_validate(
            part.select(
                decisions=pl.len(),
                accept_rate=pl.mean("accepted"),
                min_latency_ms=pl.min("ms"),
                max_latency_ms=pl.max("ms"),
                mean_latency_ms=pl.mean("ms"),
                mean_confidence=pl.mean("confidence"),
            ).row(0, named=True)
        )
        for part in parts
    ]
    skipped = counts_of(rows["reason"].drop_nulls())
    return LatencyReport(generation=build.snapshot.generation, buckets=buckets, skipped_decisions=skipped)
