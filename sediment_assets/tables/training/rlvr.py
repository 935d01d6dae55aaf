"""What the tables for reinforcement learning share. Their reward is CI's verdict."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import FAULTS
from sediment_assets.facts.forge import CIOutcome
from sediment_assets.policy.verifiers import Verification
from sediment_assets.shapes.shape import Stamp, Stored, about
from sediment_assets.tables.fields import Stamped
from sediment_assets.tables.git.ci_resolutions import CIResolution
from sediment_assets.tables.outcomes.rollout_commits import AMBIGUOUS, with_verdict
from sediment_assets.tables.outcomes.standings import SESSION_SHORTFALLS
from sediment_assets.tables.training.fields import RECIPE, RECIPE_VERSION

UNREWARDED = SESSION_SHORTFALLS | AMBIGUOUS | FAULTS

InstanceId = Annotated[str, about("A name for the row that every build gives again.")]
Recipe = Annotated[Literal["rlvr_ci"], RECIPE]
RecipeVersion = Annotated[Literal[1], RECIPE_VERSION]
RewardSource = Annotated[Literal["resolved_ci_pass", "resolved_ci_fail"], about("The verdict behind the reward.")]
Resolution = Annotated[CIResolution, about("The CI resolution of the commit that gives the session its verdict.")]
VerifierResults = Annotated[list[CIOutcome], about("The CI outcomes behind the row, by id.")]
Verifier = Annotated[Verification, Stored.OMITTED, about("How to check the repository, if the operator said.")]
RolloutStamp = Annotated[Stamped, Stamp("4")]


def judged_sessions(rollouts: pl.DataFrame, rollout_commits: pl.DataFrame) -> pl.DataFrame:
    """Each session with its verdict, and with every outcome of its commits as `verifier_results`."""
    by_id = pl.col("terminal_outcomes").list.eval(pl.element().sort_by(pl.element().struct["outcome_id"]))
    sessions = with_verdict(rollouts.drop("segments", "session_commit_observations"), rollout_commits)
    return sessions.with_columns(verifier_results=by_id).drop("terminal_outcomes")
