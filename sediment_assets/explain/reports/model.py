"""Outcomes and costs by model."""

from collections.abc import Sequence
from itertools import combinations
from typing import get_args

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.abandonment import abandonment_summary
from sediment_assets.explain.reports.costs import TOKENS, costs, token_sums, with_cached_tokens
from sediment_assets.explain.reports.figures import attached_decisions, counts_of
from sediment_assets.explain.reports.prices import PriceManifest
from sediment_assets.explain.reports.proportions import proportion, with_tests
from sediment_assets.explain.reports.shapes import Comparison, Metric, ModelOutcomes, ModelReport
from sediment_assets.frames import CALL, COMMIT
from sediment_assets.tables.attribution.attributions import attributions
from sediment_assets.tables.git.ci_resolutions import ci_resolutions
from sediment_assets.tables.outcomes.recovery_samples import workflow_runs
from sediment_assets.tables.outcomes.session_outcomes import DAY_US, evidence_clock
from sediment_assets.tables.sessions.fates import fates
from sediment_assets.tables.training.sft import sft_curated, sft_verified
from sediment_assets.tables.training.sft_shipped import sft_shipped

SFT_TABLES = [sft_curated, sft_verified, sft_shipped]


class _Evidence:
    """What is known about calls, read once for all models."""

    def __init__(self, build: Build) -> None:
        resolutions = build.rows(ci_resolutions)
        self.verdicts = resolutions.select(*COMMIT, "verdict").drop_nulls()
        failures = workflow_runs(resolutions).filter(verdict="failed")
        self.failures = failures.select(*COMMIT, "workflow_name").unique()
        self.of_calls = [
            build.rows(attributions),
            attached_decisions(build),
            build.rows(fates),
            pl.concat(build.rows(table).select(CALL, table=pl.lit(table.name)) for table in SFT_TABLES),
        ]

    def outcomes(self, model: str | None, calls: pl.DataFrame, prices: PriceManifest | None) -> ModelOutcomes:
        files, decisions, edits, rows = (known.join(calls, on=CALL, how="semi") for known in self.of_calls)
        verdicts, explicit = self.verdicts.join(files, on=COMMIT, how="semi"), decisions.filter("explicit")
        sums, unpriced = costs(calls, prices) if prices else ([], {})
        return ModelOutcomes(
            model=model,
            calls=calls.height,
            sessions=calls["session_id"].n_unique(),
            attribution_rate=proportion(files[CALL].n_unique(), calls.height),
            ci_pass_rate=proportion(verdicts.filter(verdict="passed").height, verdicts.height),
            acceptance_rate=proportion(decisions.filter("accepted").height, decisions.height),
            explicit_accepts=explicit.filter(accepted=True).height,
            explicit_rejects=explicit.filter(accepted=False).height,
            mean_similarity=files.select(pl.mean("similarity_score")).item(),
            fates=counts_of(edits["fate"]),
            failures_by_workflow=counts_of(self.failures.join(files, on=COMMIT, how="semi")["workflow_name"]),
            training_rows=counts_of(rows["table"]),
            costs=sums,
            unpriced_calls=unpriced,
            **token_sums(calls),
        )


def _comparisons(models: list[ModelOutcomes], compared: Sequence[str] | None) -> list[Comparison]:
    known, nothing = {outcomes.model: outcomes for outcomes in models}, proportion(0, 0)
    untested = [
        Comparison(
            metric=metric,
            first_model=first,
            second_model=second,
            first=getattr(known.get(first), metric, nothing),
            second=getattr(known.get(second), metric, nothing),
        )
        for first, second in combinations(filter(None, known) if compared is None else dict.fromkeys(compared), 2)
        for metric in get_args(Metric)
    ]
    return with_tests(untested)


def model_report(
    build: Build,
    since_days: int | None = None,
    prices: PriceManifest | None = None,
    compared: Sequence[str] | None = (),
) -> ModelReport:
    """Each pair of the `compared` models is tested, or with None, of all. One without calls gives no statistics."""
    columns = [CALL, "session_id", "model", "model_provider", "observed_at", "raw", *TOKENS]
    calls = build.rows("inference_calls").select(columns)
    calls = with_cached_tokens(calls, build.messages) if prices else calls
    clock, evidence = build.rows(evidence_clock), _Evidence(build)
    if since_days:
        age = (pl.lit(clock["as_of"]).first() - pl.col("observed_at")).dt.total_microseconds()
        calls = calls.filter(age <= since_days * DAY_US)
    by_model = calls.sort("model", nulls_last=True).group_by("model", maintain_order=True)
    models = [evidence.outcomes(model, rows, prices) for (model,), rows in by_model]
    return ModelReport(
        org_id=build.snapshot.org_id,
        generation=build.snapshot.generation,
        as_of=clock.item() and clock.item().isoformat(),
        since_days=since_days,
        price_manifest_id=prices.manifest_id if prices else None,
        price_manifest_digest=prices.digest if prices else None,
        models=models,
        comparisons=_comparisons(models, compared),
        abandonment=abandonment_summary(build, calls["session_id"].unique() if since_days else None),
    )
