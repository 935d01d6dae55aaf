"""Pull-request outcomes and the rewards that follow from them."""

from sediment_assets.contracts import outcomes
from sediment_assets.outcomes import landings, links, reported, rewards
from sediment_assets.pipeline.step import Step, derived_table

STEPS: dict[str, Step] = {
    "reported_pulls": Step(reported.reported_pulls),
    "pull_reviews": Step(reported.pull_reviews),
    "landings": Step(landings.landings),
    "session_links": Step(links.session_links),
    "pr_outcomes": derived_table(rewards.pr_outcomes, outcomes.PullRequestOutcome),
    "session_rewards": derived_table(rewards.session_rewards, outcomes.SessionReward),
}
