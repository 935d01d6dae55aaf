"""The settings that shape derived rows, and the digest that names them."""

import hashlib
from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field, FiniteFloat, NonNegativeInt

from sediment_assets.contracts.scalars import INTEGER
from sediment_assets.contracts.shape import Shape, about
from sediment_assets.contracts.text import canonical

Number = Annotated[int | float, Field(ge=0, le=1)]  # 0 stays 0 and 0.0 stays 0.0: their digests differ upstream
Positive = Annotated[int, Field(ge=1)]
LinkKind = Literal["sediment_note", "git_ai_note", "entire_trailer", "printed_sha"]


def extension(description: str, off: Any = None) -> Any:
    """A key that Sediment 0.6.1 lacks. While it is off it is left out of the digest, so that both agree."""
    return about(description, default=off, exclude_if=lambda value: value == off)


class Section(Shape):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class NotesPolicy(Section):
    min_similarity: Number = about("The least token overlap for a call of a noted session.", default=0.3)
    lookback_window_minutes: Positive = about("How long before the push such a call may lie.", default=10080)


class JaccardPolicy(Section):
    min_similarity: Number = about("The least token overlap for any other call.", default=0.7)
    lookback_window_minutes: Positive = about("How long before the push such a call may lie.", default=60)


class AttributionPolicy(Section):
    post_push_grace_period_minutes: int = about("How long after the push a call may lie.", default=10, ge=0)
    max_commits_per_push: Positive = about("How many of a push's newest commits are read.", default=20)
    git_notes: NotesPolicy = Field(default_factory=NotesPolicy)
    jaccard: JaccardPolicy = Field(default_factory=JaccardPolicy)
    whole_pushes: bool = extension("Read every commit of a push, also of a new branch or a force push.", False)
    all_languages: bool = extension("Match tokens in every text file, except lock files and minified ones.", False)
    skip_refused: bool = extension("Never match tokens with a response of which anything was refused.", False)


class SplitPolicy(Section):
    eval_fraction: int | float = about("The share of sessions that is held out.", default=0.1, ge=0, le=0.5)
    keep_related: bool = extension("Put forks, resumes and sessions with an identical task on one side.", off=False)


class AbandonmentPolicy(Section):
    grace_horizon_days: Positive = about("How long accepted edits may wait for a commit.", default=14)


class SurvivalPolicy(Section):
    lookback_days: Positive = about("How long before a commit an edit that it carries may lie.", default=60)
    clock_skew_minutes: int = about("How long after the commit, since clocks differ.", default=2, ge=0)
    decisions_by_file: bool = about("Give an attribution only the decisions on its own file.", default=True)


class LinksPolicy(Section):
    kinds: list[LinkKind] = about("The records that are read.", default=list(get_args(LinkKind)))


class CIPolicy(Section):
    by_workflow: bool = extension("A commit fails if the last run of any workflow did, whatever others say.", False)


class RolloutsPolicy(Section):
    follow_threads: bool = extension("Let a call continue any earlier one, past side requests and subagents.", False)
    matched_commits: bool = extension("Give a session the commits that it won a file in, beside noted ones.", False)


class TrainingPolicy(Section):
    count_once: bool = extension("Leave out merges, squashes and rebased copies of work that has a row.", False)
    applicable_patches: bool = extension("Skip a row whose patch is empty, or lacks bytes of its files.", False)


class RewardsPolicy(Section):
    merged_clean: FiniteFloat = extension("The reward of a merge with no changes requested.", 1.0)
    merged_with_changes: FiniteFloat = extension("The reward of a merge after requested changes.", 0.7)
    closed_unmerged: FiniteFloat = extension("The reward of a pull request that was closed and never landed.", 0.0)
    reverted: FiniteFloat = extension("The reward of a merge that a revert undoes.", -1.0)
    provisional_days: NonNegativeInt = extension("For how long a merge is marked as provisional.", 30)
    landing_branches: list[str] = extension(
        "Patterns of the branches where work lands, beside the default one. Any other base is a stacked branch.",
        [
            "main",
            "master",
            "trunk",
            "dev",
            "develop",
            "next",
            "staging",
            "prod*",
            "release*",
            "stable*",
            "v[0-9]*",
            "*.x",
        ],
    )
    count_bot_reviews: bool = extension("Count the reviews of accounts that are marked as bots.", False)
    ignored_reviewers: list[str] = extension(
        "Logins whose reviews never count, since `gh` does not mark every bot.",
        ["coderabbitai", "copilot-pull-request-reviewer", "gemini-code-assist", "github-actions"],
    )
    ticket_links: bool = extension("Link a pull request with no other session by `(#TICKET)` and summaries.", True)
    matched_links: bool = extension("Also link a session by the commits that its edits or text were matched to.", False)
    skip_reverted: bool = extension("Leave work that was reverted, even in part, out of `sft_shipped`.", False)
    rollouts: bool = extension("Fill `outcome_rollouts`.", False)


class RepositoriesPolicy(Section):
    join_clones: bool = extension("Treat an imported clone and the forge's repository of its name as one.", False)


class RedactionPolicy(Section):
    secrets: bool = about("Remove vendor tokens, private keys and passwords in URLs.", default=True)
    home_names: bool = about("Replace the name of a home directory by `user`.", default=True)


class Policy(Section):
    """A step receives a section as the parameter `<section>_policy`, and is rerun only when that section changes."""

    schema_version: Annotated[Literal[1], INTEGER] = about("The version of the file format.")
    attribution: AttributionPolicy = Field(default_factory=AttributionPolicy)
    split: SplitPolicy = Field(default_factory=SplitPolicy)
    abandonment: AbandonmentPolicy | None = extension("Derive abandoned sessions and their negative completions.")
    survival: SurvivalPolicy | None = extension("Follow the lines of each edit into commits, and attribute by them.")
    links: LinksPolicy | None = extension("Tie sessions to commits by the notes, trailers and shas on record.")
    ci: CIPolicy = extension("How runs become a verdict.", CIPolicy())
    rollouts: RolloutsPolicy = extension("How calls and commits become a rollout.", RolloutsPolicy())
    training: TrainingPolicy = extension("What training tables leave out.", TrainingPolicy())
    rewards: RewardsPolicy = extension("How pull requests are judged and rewarded.", RewardsPolicy())
    repositories: RepositoriesPolicy = extension("Which facts are about one repository.", RepositoriesPolicy())
    redaction: RedactionPolicy | None = extension("Redact training tables, exported files and bundles further.")

    @property
    def digest(self) -> str:
        return hashlib.sha256(canonical(self.model_dump()).encode()).hexdigest()
