"""What an SFT and a DPO export would hold, and what could be wrong with them."""

import json
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.abandonment import abandonment_summary
from sediment_assets.explain.reports.figures import counts_of, distribution
from sediment_assets.explain.reports.shapes import Buckets, DatasetDiagnosticsReport, NearDuplicate, TrainingSet
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import CALL, tally
from sediment_assets.shapes.text import escape
from sediment_assets.tables.attribution.similarity import BLOCK, token_matrices
from sediment_assets.tables.sessions.fates import fates


def _training_set(build: Build, recipe: str, evidence: pl.Expr, examples: int) -> TrainingSet:
    rows = build.rows(recipe)
    sides = rows.group_by(pl.col("prompt").hash(), "split").agg(pl.min(CALL)).sort("split")
    leaks = sides.group_by("prompt").agg(CALL).filter(pl.col(CALL).list.len() > 1)[CALL].to_list()
    scores = rows.select("label_confidence", evidence=evidence).sort("evidence")
    return TrainingSet(
        recipe=recipe,
        rows=rows.height,
        by_model=counts_of(rows["source_model"]),
        by_split=counts_of(rows["split"]),
        confidence={
            name: distribution(group["label_confidence"])
            for (name,), group in scores.group_by("evidence", maintain_order=True)
        },
        prompts_in_both_splits=len(leaks),
        leak_examples=sorted(leaks)[:examples],
        skipped=tally(build.skips(recipe)),
    )


def _asked(prompts: pl.Series, messages: Messages) -> pl.Series:
    """What people wrote in each request. The rest is mostly a system prompt, which would make all look alike."""
    texts = messages.texts(prompts.explode())

    @cache
    def words(digest: bytes) -> str:
        message = json.loads(texts[digest])
        parts = message["parts"] if message["role"] == "user" else []
        return escape(" ".join(part["content"] for part in parts if part["type"] == "text"))

    return pl.Series([" ".join(map(words, hashes)) for hashes in prompts.to_list()], dtype=pl.String)


def _nearest(texts: pl.Series) -> Iterator[tuple[float, int, int]]:
    """For each text, its Jaccard index with the one that is most like it, and the places of both."""
    [tokens] = token_matrices(texts)
    sizes = np.diff(tokens.indptr)
    for start in range(0, len(texts), BLOCK):
        shared = (tokens[start : start + BLOCK] @ tokens.T).toarray()
        scores = shared / np.maximum(sizes[start : start + BLOCK, None] + sizes - shared, 1)
        np.fill_diagonal(scores[:, start:], -1)
        yield from zip(scores.max(1).tolist(), range(start, len(texts)), scores.argmax(1).tolist(), strict=False)


def _buckets(build: Build, recipe: str, messages: Messages, threshold: float, examples: int) -> Buckets:
    buckets = build.rows(recipe).unique("bucket", keep="first").sort(CALL)
    nearest = _nearest(_asked(buckets["prompt"], messages)) if buckets.height else ()
    alike = [(-score, min(one, other), max(one, other)) for score, one, other in nearest if score >= threshold]
    return Buckets(
        sizes=distribution(buckets["chosens"] + buckets["rejecteds"]),
        capped=build.skips(recipe).filter(reason="bucket_capped").height,
        near_duplicate_threshold=threshold,
        near_duplicates=len(alike),
        near_duplicate_examples=[
            NearDuplicate(inference_call_ids=[buckets[CALL][one], buckets[CALL][other]], similarity=-score)
            for score, one, other in sorted(set(alike))[:examples]
        ],
    )


def dataset_diagnostics(
    build: Build,
    messages: Messages,
    sft_recipe: str = "sft_curated",
    dpo_recipe: str = "dpo_human",
    near_duplicate_threshold: float = 0.8,
    max_examples: int = 5,
) -> DatasetDiagnosticsReport:
    labels = pl.concat_str("chosen_label_source", "rejected_label_source", separator=" over ")
    return DatasetDiagnosticsReport(
        org_id=build.snapshot.org_id,
        generation=build.snapshot.generation,
        sft=_training_set(build, sft_recipe, pl.col("eligibility_source"), max_examples),
        dpo=_training_set(build, dpo_recipe, labels, max_examples),
        dpo_buckets=_buckets(build, dpo_recipe, messages, near_duplicate_threshold, max_examples),
        abandonment=abandonment_summary(build),
        fates=counts_of(build.rows(fates)["fate"]),
    )
