"""Training sets that come from attributed completions and rollouts."""

from functools import partial

from sediment_assets.contracts import dpo_rows, rlvr_rows, sft_rows
from sediment_assets.exports import conversations, dpo, labels, requests, segments, sft, tasks, verdicts
from sediment_assets.pipeline.step import Step, chat_table, training_table

STEPS: dict[str, Step] = {
    "labels": Step(labels.labels),
    "requests": Step(requests.requests),
    "offered_tools": Step(requests.offered_tools),
    "conversations": Step(conversations.conversations),
    "rollout_commits": Step(verdicts.rollout_commits),
    "segments": Step(segments.segments),
    "sft_curated": chat_table(partial(sft.sft, recipe="sft_curated"), sft_rows.SFTSample),
    "sft_verified": chat_table(partial(sft.sft, recipe="sft_verified"), sft_rows.SFTSample),
    "diff_sft_curated": chat_table(partial(sft.diff_sft, recipe="sft_curated"), sft_rows.DiffSFTSample),
    "diff_sft_verified": chat_table(partial(sft.diff_sft, recipe="sft_verified"), sft_rows.DiffSFTSample),
    "dpo_human": chat_table(partial(dpo.dpo, recipe="dpo_human"), dpo_rows.DPOPair),
    "dpo_outcome": chat_table(partial(dpo.dpo, recipe="dpo_outcome"), dpo_rows.DPOPair),
    "rlvr_tasks": training_table(partial(tasks.tasks, passing_only=False), rlvr_rows.SedimentTaskRow),
    "rlvr_rollouts": training_table(segments.sediment_rollouts, rlvr_rows.SedimentRolloutRow),
    "swe_bench_tasks": training_table(partial(tasks.tasks, passing_only=True), rlvr_rows.SWEBenchTaskRow),
    "nemo_gym_rollouts": training_table(segments.nemo_gym_rollouts, rlvr_rows.NemoGymRolloutRow),
}
