"""What became of pull requests and of the work in them, and the rewards that follow."""

from sediment_assets.contracts import outcomes
from sediment_assets.derive import followed
from sediment_assets.exports import success
from sediment_assets.exports.outcome_rollouts import outcome_rollouts
from sediment_assets.outcomes import deletions, landings, links, log, reported, reverts, rewards, shipments, undone
from sediment_assets.pipeline.step import Step, derived_table, training_table

STEPS: dict[str, Step] = {
    "reported_pulls": Step(reported.reported_pulls),
    "pull_reviews": Step(reported.pull_reviews),
    "commit_log": Step(log.commit_log),
    "landings": Step(landings.landings),
    "reverts": Step(reverts.reverts),
    "deleted_files": Step(deletions.deleted_files),
    "undone_commits": Step(undone.undone_commits),
    "last_carriers": Step(undone.last_carriers),
    "undone_work": Step(undone.undone_work),
    "shipments": Step(shipments.shipments),
    "followed_edits": Step(followed.followed_edits),
    "call_standings": Step(success.call_standings),
    "session_standings": Step(success.session_standings),
    "session_tickets": Step(links.session_tickets),
    "session_links": Step(links.session_links),
    "pr_outcomes": derived_table(rewards.pr_outcomes, outcomes.PullRequestOutcome),
    "session_rewards": derived_table(rewards.session_rewards, outcomes.SessionReward),
    "outcome_rollouts": training_table(outcome_rollouts, outcomes.OutcomeRolloutRow),
}
