"""Training sets that need no attribution: from refusals, lone verdicts and whole conversations."""

from functools import partial

from sediment_assets.contracts import recipe_rows
from sediment_assets.derive import openings, refusals
from sediment_assets.exports import kto, retries, trajectories
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.pipeline.step import Step, training_table

_table = partial(training_table, mapper=LenientMapper)

STEPS: dict[str, Step] = {
    "openings": Step(openings.openings),
    "refusals": Step(refusals.refusals),
    "dpo_retry": _table(retries.dpo_retry, recipe_rows.RetryPair),
    "kto": _table(kto.kto, recipe_rows.KTOSample),
    "sft_trajectories": _table(trajectories.sft_trajectories, recipe_rows.Trajectory),
}
