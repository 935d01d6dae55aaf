"""What became of the sessions that had an edit accepted."""

import polars as pl

from sediment_assets.engine.build import Build
from sediment_assets.explain.reports.figures import provenance
from sediment_assets.explain.reports.upstream_shapes import AbandonmentReport, AbandonmentSummary
from sediment_assets.export.upstream_counters import session_counters
from sediment_assets.policy.policy import AbandonmentPolicy
from sediment_assets.shapes.conform import conform
from sediment_assets.tables.outcomes.session_outcomes import (
    SESSION,
    AcceptedSessionOutcome,
    abandoned_calls,
    evidence_clock,
    session_outcomes,
)


def abandonment(build: Build, grace_horizon_days: int | None = None) -> AbandonmentReport:
    """`grace_horizon_days` is only repeated, and only if the policy derives no abandonment."""
    policy, outcomes = build.snapshot.policy.abandonment, build.rows(session_outcomes)
    rows = conform(outcomes, AcceptedSessionOutcome, build.snapshot.origin)
    as_of = build.rows(evidence_clock)["as_of"].item() if build.rows("developer_decisions").height else None
    unused = grace_horizon_days or AbandonmentPolicy().grace_horizon_days
    return AbandonmentReport(
        org_id=build.snapshot.org_id,
        grace_horizon_days=policy.grace_horizon_days if policy else unused,
        policy_version=SESSION.version,
        as_of=as_of and as_of.isoformat(),
        abandoned_sessions=rows.filter(status="abandoned").to_dicts(),
        accepted_session_outcomes=rows.to_dicts(),
        skipped=session_counters(build),
    )


def abandonment_summary(build: Build, sessions: pl.Series | None = None) -> AbandonmentSummary:
    """Of some sessions, or of all."""
    chosen = pl.lit(True) if sessions is None else pl.col("session_id").is_in(sessions.implode())
    abandoned = build.rows(session_outcomes).filter(chosen, status="abandoned")
    skipped = session_counters(build, sessions)
    return AbandonmentSummary(
        abandoned_sessions=abandoned.height,
        grade_eligible_sessions=abandoned.filter(pl.col("explicit_accepted_decisions") > 0).height,
        implicit_only_sessions=skipped["implicit_only_session"],
        negative_completions=build.rows(abandoned_calls).filter(chosen).height,
        explicit_accepts_unjoined=skipped["explicit_accept_unjoined"],
        derivation_skipped=skipped,
        provenance=provenance(build, SESSION),
    )
