"""Every step of a build, by name. Those with a shape are the Dagster assets and the Delta tables."""

from functools import partial

from sediment_assets.contracts import artifacts, sft_rows
from sediment_assets.contracts.shape import Shape
from sediment_assets.derive import (
    attribution,
    ci,
    commits,
    completions,
    decisions,
    links,
    replies,
    repositories,
    retention,
    rollouts,
    split,
)
from sediment_assets.exports import conversations, labels, sft
from sediment_assets.exports.chat import Mapper
from sediment_assets.pipeline.step import Step

_derived = partial(Step, group="derived")
_training = partial(Step, group="training")
_chat = partial(Step, group="training", mapper=Mapper)

STEPS: dict[str, Step] = {
    "repository_evidence": Step(repositories.repository_evidence),
    "repositories": Step(repositories.repositories),
    "commits": Step(commits.commits),
    "pushed_commits": Step(commits.pushed_commits),
    "changed_code": Step(attribution.changed_code),
    "observed_edges": Step(links.observed_edges),
    "noted_sessions": Step(links.noted_sessions),
    "replies": Step(replies.replies),
    "edit_scores": Step(retention.edit_scores),
    "call_decisions": Step(decisions.call_decisions),
    "session_splits": Step(split.session_splits),
    "turns": Step(rollouts.turns),
    "session_commits": Step(rollouts.session_commits),
    "labels": Step(labels.labels),
    "conversations": Step(conversations.conversations),
    # Derived tables
    "attributions": _derived(attribution.attributions, artifacts.Attribution),
    "ci_resolutions": _derived(ci.ci_resolutions, artifacts.CIResolution),
    "attributed_completions": _derived(completions.attributed_completions, artifacts.AttributedCompletion),
    "rollouts": _derived(rollouts.rollouts, artifacts.Rollout),
    # Training tables
    "sft_curated": _chat(partial(sft.sft, recipe="sft_curated"), sft_rows.SFTSample),
    "sft_verified": _chat(partial(sft.sft, recipe="sft_verified"), sft_rows.SFTSample),
    "diff_sft_curated": _chat(partial(sft.diff_sft, recipe="sft_curated"), sft_rows.DiffSFTSample),
    "diff_sft_verified": _chat(partial(sft.diff_sft, recipe="sft_verified"), sft_rows.DiffSFTSample),
}

TABLES: dict[str, type[Shape]] = {name: step.shape for name, step in STEPS.items() if step.shape} | {
    "skips": artifacts.Skip
}
TRAINING = [name for name, step in STEPS.items() if step.group == "training"]
