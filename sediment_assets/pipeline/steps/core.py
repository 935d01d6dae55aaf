"""From facts to attributed completions and rollouts."""

from sediment_assets.contracts import artifacts
from sediment_assets.derive import (
    blocks,
    ci,
    commits,
    completions,
    decisions,
    families,
    links,
    replies,
    repositories,
    retention,
    rollouts,
    split,
    withheld,
)
from sediment_assets.pipeline.step import Step, derived_table

STEPS: dict[str, Step] = {
    "withheld_calls": Step(withheld.withheld_calls),
    "repository_evidence": Step(repositories.repository_evidence),
    "repositories": Step(repositories.repositories),
    "commits": Step(commits.commits),
    "pushed_commits": Step(commits.pushed_commits),
    "observed_edges": Step(links.observed_edges),
    "noted_sessions": Step(links.noted_sessions),
    "replies": Step(replies.replies),
    "edit_scores": Step(retention.edit_scores),
    "call_decisions": Step(decisions.call_decisions),
    "session_families": Step(families.session_families),
    "session_groups": Step(split.session_groups),
    "session_splits": derived_table(split.session_splits, artifacts.SessionSplit),
    "session_blocks": Step(blocks.session_blocks),
    "turns": Step(rollouts.turns),
    "session_commits": Step(rollouts.session_commits),
    "running_commits": Step(ci.running_commits),
    "ci_resolutions": derived_table(ci.ci_resolutions, artifacts.CIResolution),
    "attributed_completions": derived_table(completions.attributed_completions, artifacts.AttributedCompletion),
    "rollouts": derived_table(rollouts.rollouts, artifacts.Rollout),
}
