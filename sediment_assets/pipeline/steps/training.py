"""Training sets that come from attributed completions and rollouts."""

from functools import partial

from sediment_assets.contracts import sft_rows
from sediment_assets.exports import conversations, labels, sft
from sediment_assets.pipeline.step import Step, chat_table

STEPS: dict[str, Step] = {
    "labels": Step(labels.labels),
    "conversations": Step(conversations.conversations),
    "sft_curated": chat_table(partial(sft.sft, recipe="sft_curated"), sft_rows.SFTSample),
    "sft_verified": chat_table(partial(sft.sft, recipe="sft_verified"), sft_rows.SFTSample),
    "diff_sft_curated": chat_table(partial(sft.diff_sft, recipe="sft_curated"), sft_rows.DiffSFTSample),
    "diff_sft_verified": chat_table(partial(sft.diff_sft, recipe="sft_verified"), sft_rows.DiffSFTSample),
}
