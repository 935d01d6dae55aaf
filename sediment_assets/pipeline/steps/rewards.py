"""Pull-request outcomes and the rewards that follow from them."""

from sediment_assets.contracts import outcomes
from sediment_assets.exports.outcome_rollouts import outcome_rollouts
from sediment_assets.outcomes import landings, links, log, reported, reverts, rewards, undone
from sediment_assets.pipeline.step import Step, derived_table, training_table

STEPS: dict[str, Step] = {
    "reported_pulls": Step(reported.reported_pulls),
    "pull_reviews": Step(reported.pull_reviews),
    "commit_log": Step(log.commit_log),
    "landings": Step(landings.landings),
    "reverts": Step(reverts.reverts),
    "undone_calls": Step(undone.undone_calls),
    "session_tickets": Step(links.session_tickets),
    "session_links": Step(links.session_links),
    "pr_outcomes": derived_table(rewards.pr_outcomes, outcomes.PullRequestOutcome),
    "session_rewards": derived_table(rewards.session_rewards, outcomes.SessionReward),
    "outcome_rollouts": training_table(outcome_rollouts, outcomes.OutcomeRolloutRow),
}
