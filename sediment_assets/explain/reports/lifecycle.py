"""Accepted work, from the edit to the merge."""

from collections import Counter
from typing import get_args

import polars as pl

from sediment_assets.explain.reports import upstream_shapes as reports
from sediment_assets.explain.reports.accepted_work import EXAMPLE_SESSIONS, AcceptedCalls, cursor_sessions, examples
from sediment_assets.explain.reports.figures import provenance, rate
from sediment_assets.explain.reports.merge_retention import ATTRIBUTION, merge_retention
from sediment_assets.explain.reports.upstream_shapes import Coverage
from sediment_assets.export.counters import Results, declined, session_counters
from sediment_assets.shapes.shape import Stamp
from sediment_assets.tables.git.ci_resolutions import CI_POLICY_DIGEST
from sediment_assets.tables.outcomes import recovery_samples as measures
from sediment_assets.tables.outcomes.session_outcomes import SessionStatus
from sediment_assets.tables.sessions.fates import EXTERNAL, EditFate

STAMPS = {
    "lifecycle": Stamp("3", digest=None),
    "attribution": ATTRIBUTION,
    "abandonment": measures.SESSION,
    "fate": measures.FATE,
    "ci_resolution": Stamp("2", CI_POLICY_DIGEST),
    "merge_retention": measures.MERGE,
}


def _edit_retention(build: Results) -> reports.EditRetention:
    observations, fates = build.rows("edit_scores"), build.rows("fates")
    groups = {fate: fates.filter(fate=fate) for fate in reversed(get_args(EditFate))}
    known = observations.select(pl.col(EXTERNAL).cast(pl.Int128)).drop_nulls()
    unsupported = +Counter(cursor_edit_observations=cursor_sessions(build))
    return reports.EditRetention(
        observations=observations.height,
        eligible=observations.height,
        derived_fates=fates.height,
        known_external_line_counts=known.height,
        fate_rate=rate(fates.height, observations.height),
        skips={},
        coverage=Coverage(observed=fates.height, unsupported_by_integration=unsupported),
        examples=examples(**groups),
        **{fate: rows.height for fate, rows in groups.items()} | known.sum().row(0, named=True),
    )


def _merge_durability(build: Results, merges: reports.MergeRetentionReport) -> reports.MergeDurability:
    joined = merges.candidates_joined_to_merge
    ambiguous = +Counter(ambiguous_pr_membership=merges.membership.get("ambiguous_pr_membership", 0))
    return reports.MergeDurability(
        coverage_qualification="partial_pull_request_history",
        unique_pull_request_membership=joined,
        membership_rate=rate(joined, merges.attributed_file_candidates),
        scoring_rate=rate(merges.scored_rows, joined),
        coverage=Coverage(observed=merges.scored_rows, missing=merges.scoring_skips, ambiguous=ambiguous),
        examples=examples(
            joined=build.rows("merge_memberships").filter(status="joined"), scored=build.rows("merge_retentions")
        ),
        **merges.model_dump(include=set(reports.MergeDurability.model_fields)),
    )


def _session_attrition(build: Results) -> reports.SessionAttrition:
    outcomes = build.rows("session_outcomes")
    groups = {status: outcomes.filter(status=status) for status in get_args(SessionStatus)}
    unseen = groups["attribution_unavailable"].height
    return reports.SessionAttrition(
        eligible_sessions=outcomes.height,
        skips=session_counters(build),
        coverage=Coverage(observed=outcomes.height - unseen, missing=+Counter(attribution_unavailable=unseen)),
        examples=examples(**groups),
        **{status: rows.height for status, rows in groups.items()},
    )


def _rework(build: Results) -> list[reports.Rework]:
    decisions, known = build.rows("developer_decisions"), build.rows("edit_scores").select(EXTERNAL).drop_nulls()
    ended = build.rows("session_outcomes").filter(pl.col("status").is_in(["committed", "abandoned"]))
    signs = {
        ("explicit_rejects", "developer_decision"): decisions["explicit"] & ~decisions["accepted"],
        ("retry_linkages", "retry_linkage"): build.rows("retry_linkages")["retry_linkage_id"].is_not_null(),
        ("modified_or_deleted_edits", "edit_observation"): build.rows("fates")["fate"] != "unmodified",
        ("external_line_changes", "edit_observation_with_known_external_counts"): known.max_horizontal() > 0,
        ("abandoned_sessions", "accepted_session"): ended["status"] == "abandoned",
        ("failed_ci_resolutions", "ci_resolution"): build.rows("ci_resolutions")["verdict"] == "failed",
    }
    counts = ((name, grain, int(shown.sum()), len(shown)) for (name, grain), shown in signs.items())
    return [reports.Rework(name=n, grain=g, count=k, denominator=of, rate=rate(k, of)) for n, g, k, of in counts]


def lifecycle(build: Results) -> reports.AcceptedWorkLifecycleReport:
    accepted, merges = AcceptedCalls(build), merge_retention(build)
    strata, stratum_skips = accepted.strata()
    unplaced = {
        "session_observations": declined(build, "observation"),
        "ci_population_outcomes": declined(build, "ci_outcome"),
        "attribution_sources": {key: n for key, n in merges.attribution_skips.items() if key.startswith("repository_")},
    }
    return reports.AcceptedWorkLifecycleReport(
        org_id=build.snapshot.org_id,
        accepted_work=accepted.funnel(),
        edit_retention=_edit_retention(build),
        merge_durability=_merge_durability(build, merges),
        session_attrition=_session_attrition(build),
        rework=_rework(build),
        strata=strata,
        stratum_skips=stratum_skips,
        policy=reports.LifecyclePolicy(
            example_session_limit=EXAMPLE_SESSIONS, policy_version=STAMPS["lifecycle"].version
        ),
        provenance={name: provenance(build, stamp) for name, stamp in STAMPS.items()},
        repository_skipped={population: counts for population, counts in unplaced.items() if counts},
    )
