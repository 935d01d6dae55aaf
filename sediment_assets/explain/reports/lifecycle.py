"""Accepted work, from the edit to the merge."""

from collections import Counter
from typing import get_args

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.accepted_work import EXAMPLE_SESSIONS, AcceptedCalls, cursor_sessions, examples
from sediment_assets.explain.reports.figures import provenance, rate
from sediment_assets.explain.reports.merge_retention import ATTRIBUTION, merge_retention
from sediment_assets.explain.reports.upstream_shapes import (
    AcceptedWorkLifecycleReport,
    Coverage,
    EditRetention,
    LifecyclePolicy,
    MergeDurability,
    MergeRetentionReport,
    Rework,
    SessionAttrition,
)
from sediment_assets.export.upstream_counters import declined, session_counters
from sediment_assets.shapes.shape import Stamp
from sediment_assets.tables.attribution.merge_memberships import MERGE, merge_memberships
from sediment_assets.tables.attribution.merge_retentions import merge_retentions
from sediment_assets.tables.git.ci_resolutions import CI_POLICY_DIGEST, ci_resolutions
from sediment_assets.tables.outcomes.session_outcomes import SESSION, SessionStatus, session_outcomes
from sediment_assets.tables.sessions.edit_scores import edit_scores
from sediment_assets.tables.sessions.fates import EXTERNAL, FATE, EditFate, fates

STAMPS = {
    "lifecycle": Stamp("3", digest=None),
    "attribution": ATTRIBUTION,
    "abandonment": SESSION,
    "fate": FATE,
    "ci_resolution": Stamp("2", CI_POLICY_DIGEST),
    "merge_retention": MERGE,
}


def _observed_fates(build: Build) -> pl.DataFrame:
    return build.rows(fates).filter(basis="observation")


def _edit_retention(build: Build) -> EditRetention:
    observations, scored = build.rows(edit_scores), _observed_fates(build)
    groups = {fate: scored.filter(fate=fate) for fate in reversed(get_args(EditFate))}
    known = observations.select(pl.col(EXTERNAL).cast(pl.Int128)).drop_nulls()
    unsupported = +Counter(cursor_edit_observations=cursor_sessions(build))
    return EditRetention(
        observations=observations.height,
        eligible=observations.height,
        derived_fates=scored.height,
        known_external_line_counts=known.height,
        fate_rate=rate(scored.height, observations.height),
        skips={},
        coverage=Coverage(observed=scored.height, unsupported_by_integration=unsupported),
        examples=examples(**groups),
        **{fate: rows.height for fate, rows in groups.items()} | known.sum().row(0, named=True),
    )


def _merge_durability(build: Build, merges: MergeRetentionReport) -> MergeDurability:
    joined = merges.candidates_joined_to_merge
    ambiguous = +Counter(ambiguous_pr_membership=merges.membership.get("ambiguous_pr_membership", 0))
    return MergeDurability(
        coverage_qualification="partial_pull_request_history",
        unique_pull_request_membership=joined,
        membership_rate=rate(joined, merges.attributed_file_candidates),
        scoring_rate=rate(merges.scored_rows, joined),
        coverage=Coverage(observed=merges.scored_rows, missing=merges.scoring_skips, ambiguous=ambiguous),
        examples=examples(
            joined=build.rows(merge_memberships).filter(status="joined"), scored=build.rows(merge_retentions)
        ),
        **merges.model_dump(include=set(MergeDurability.model_fields)),
    )


def _session_attrition(build: Build) -> SessionAttrition:
    outcomes = build.rows(session_outcomes)
    groups = {status: outcomes.filter(status=status) for status in get_args(SessionStatus)}
    unseen = groups["attribution_unavailable"].height
    return SessionAttrition(
        eligible_sessions=outcomes.height,
        skips=session_counters(build),
        coverage=Coverage(observed=outcomes.height - unseen, missing=+Counter(attribution_unavailable=unseen)),
        examples=examples(**groups),
        **{status: rows.height for status, rows in groups.items()},
    )


def _rework(build: Build) -> list[Rework]:
    decisions, known = build.rows("developer_decisions"), build.rows(edit_scores).select(EXTERNAL).drop_nulls()
    ended = build.rows(session_outcomes).filter(pl.col("status").is_in(["committed", "abandoned"]))
    signs = {
        ("explicit_rejects", "developer_decision"): decisions["explicit"] & ~decisions["accepted"],
        ("retry_linkages", "retry_linkage"): build.rows("retry_linkages")["retry_linkage_id"].is_not_null(),
        ("modified_or_deleted_edits", "edit_observation"): _observed_fates(build)["fate"] != "unmodified",
        ("external_line_changes", "edit_observation_with_known_external_counts"): known.max_horizontal() > 0,
        ("abandoned_sessions", "accepted_session"): ended["status"] == "abandoned",
        ("failed_ci_resolutions", "ci_resolution"): build.rows(ci_resolutions)["verdict"] == "failed",
    }
    counts = ((name, grain, int(shown.sum()), len(shown)) for (name, grain), shown in signs.items())
    return [Rework(name=n, grain=g, count=k, denominator=of, rate=rate(k, of)) for n, g, k, of in counts]


def lifecycle(build: Build) -> AcceptedWorkLifecycleReport:
    accepted, merges = AcceptedCalls(build), merge_retention(build)
    strata, stratum_skips = accepted.strata()
    unplaced = {
        "session_observations": declined(build, "observation"),
        "ci_population_outcomes": declined(build, "ci_outcome"),
        "attribution_sources": {key: n for key, n in merges.attribution_skips.items() if key.startswith("repository_")},
    }
    return AcceptedWorkLifecycleReport(
        org_id=build.snapshot.org_id,
        accepted_work=accepted.funnel(),
        edit_retention=_edit_retention(build),
        merge_durability=_merge_durability(build, merges),
        session_attrition=_session_attrition(build),
        rework=_rework(build),
        strata=strata,
        stratum_skips=stratum_skips,
        policy=LifecyclePolicy(example_session_limit=EXAMPLE_SESSIONS, policy_version=STAMPS["lifecycle"].version),
        provenance={name: provenance(build, stamp) for name, stamp in STAMPS.items()},
        repository_skipped={population: counts for population, counts in unplaced.items() if counts},
    )
