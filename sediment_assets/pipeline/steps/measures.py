"""What became of the work."""

from sediment_assets.contracts import measures
from sediment_assets.derive import blind_spots, fates, memberships, merge_retention, recoveries, sessions
from sediment_assets.exports import recovery
from sediment_assets.pipeline.step import Step, derived_table, training_table

STEPS: dict[str, Step] = {
    "ci_streams": Step(recoveries.ci_streams),
    "committed_sessions": Step(sessions.committed_sessions),
    "evidence_clock": Step(sessions.evidence_clock),
    "blind_spots": Step(blind_spots.blind_spots),
    "abandoned_calls": Step(sessions.abandoned_calls),
    "recovery_samples": derived_table(recoveries.recovery_samples, measures.RecoverySample),
    "session_outcomes": derived_table(sessions.session_outcomes, measures.AcceptedSessionOutcome),
    "fates": derived_table(fates.fates, measures.Fate),
    "merge_memberships": derived_table(memberships.merge_memberships, measures.MergeMembershipOutcome),
    "merge_retentions": derived_table(merge_retention.merge_retentions, measures.MergeRetention),
    "recovery": training_table(recovery.recovery, measures.RecoveryRow),
}
