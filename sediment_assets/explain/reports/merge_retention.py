"""How much attributed code lasted through review."""

from collections import Counter

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.figures import accepted_calls, attached_decisions, distribution, provenance, rate
from sediment_assets.explain.reports.upstream_shapes import MergeRetentionReport, Retention, Threshold
from sediment_assets.export.upstream_counters import (
    attribution_counters,
    counters,
    declined,
    has_candidates,
    resolved_pushes,
)
from sediment_assets.frames import tally
from sediment_assets.shapes.shape import Stamp
from sediment_assets.tables.attribution.merge_memberships import MERGE, merge_memberships
from sediment_assets.tables.attribution.merge_retentions import merge_retentions
from sediment_assets.tables.git.repositories import repository_evidence
from sediment_assets.tables.outcomes.reported_pulls import PULL
from sediment_assets.tables.sessions.call_decisions import call_decisions

THRESHOLDS = (0.8, 0.9, 1.0)
ATTRIBUTION = Stamp("3", digest=None)


def retention(scores: pl.Series) -> Retention:
    under = {mark: int((scores < mark).sum()) for mark in THRESHOLDS}
    marks = [Threshold(threshold=m, below=n, total=len(scores), rate=rate(n, len(scores))) for m, n in under.items()]
    return Retention(distribution=distribution(scores), thresholds=marks)


def _attribution_skips(build: Build) -> Counter[str]:
    """Sediment 0.6.1 reads observations only when it has a call to try on a push to an identified repository."""
    pushes = build.rows("pushes")
    reads = has_candidates(build, pushes) and resolved_pushes(build, pushes)["repository_id"].count()
    return attribution_counters(build, pushes) + (declined(build, "observation") if reads else Counter())


def _scoring_skips(build: Build) -> Counter[str]:
    # A pull request's fact counts once: for its target if that is declined, and else for its head.
    mentions = build.rows(repository_evidence).filter(pl.col("source_table").str.starts_with("pull_request_"))
    pulls = mentions.drop_nulls("reason").sort("role").unique(["source_table", "source_fact_id"], keep="last")
    runs = build.rows("ci_outcomes").drop_nulls("pr_number")["outcome_id"]
    facts = declined(build, "observation") + counters(pulls) + declined(build, "ci_outcome", runs)
    unobserved = build.skips(merge_memberships).filter(unit="session_commit")
    return facts + counters(unobserved) + counters(build.skips(merge_retentions))


def merge_retention(build: Build) -> MergeRetentionReport:
    candidates, scored = build.rows(merge_memberships), build.rows(merge_retentions)
    joined = candidates.filter(status="joined")
    accepted = scored.join(accepted_calls(attached_decisions(build)), on="inference_call_id", how="semi")
    return MergeRetentionReport(
        org_id=build.snapshot.org_id,
        attributed_file_candidates=candidates.height,
        candidates_joined_to_merge=joined.height,
        scored_rows=scored.height,
        joined_pull_requests=joined.n_unique(PULL),
        scored_pull_requests=scored.n_unique(PULL),
        membership=tally(build.skips(merge_memberships).filter(unit="attribution")),
        scoring_skips=_scoring_skips(build),
        attribution_skips=_attribution_skips(build),
        decision_attachment_skips=tally(build.skips(call_decisions)),
        head=retention(scored["head_retention_score"]),
        merge=retention(scored["merge_retention_score"]),
        explicit_accept_rows=accepted.height,
        explicit_accept_head_thresholds=retention(accepted["head_retention_score"]).thresholds,
        explicit_accept_merge_thresholds=retention(accepted["merge_retention_score"]).thresholds,
        attribution_provenance=provenance(build, ATTRIBUTION),
        merge_retention_provenance=provenance(build, MERGE),
        repository_skipped={},
    )
