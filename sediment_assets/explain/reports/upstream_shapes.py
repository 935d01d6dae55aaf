"""The reports that Sediment 0.6.1 has too, key for key."""

from typing import Annotated, Literal

from sediment_assets.shapes.scalars import (
    Count,
    OrgId,
)
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.tables.fields import Identity, Provenance
from sediment_assets.tables.outcomes.session_outcomes import AcceptedSessionOutcome, SessionAbandonment

Counters = dict[str, int]
Skips = Annotated[Counters, about("What was left out, by reason.")]
Rate = Annotated[float | None, about("The ratio of the counts beside it; null if there is nothing to divide by.")]
Candidates = Annotated[int, about("Attributions whose session was observed on their commit.")]
Joined = Annotated[int, about("Those that exactly one merge holds.")]
Scored = Annotated[int, about("Those whose file could be read at the head and in the merge.")]
Membership = Annotated[Counters, about("Why the other candidates have no single merge.")]


class Sizes(Shape):
    """The changed lines of some diffs. Without diffs, the statistics are null."""

    count: int = about("How many diffs.")
    min: int | None = about("The smallest.")
    median: int | float | None = about("The middle one, or the mean of the middle two.")
    p90: int | None = about("The smallest that nine tenths do not exceed.")
    max: int | None = about("The largest.")
    histogram: Counters = about("Diffs by range of size.")


class DiffSizes(Shape):
    """How large the fixes were."""

    max_recovery_diff_lines: int = about("The limit on changed lines.")
    kept: Sizes = about("The diffs within it.")
    dropped: Sizes = about("Those over it.")


class RecoveryYieldReport(Shape, schema="derived-artifacts/recovery-yield-report/v1", own=True):
    """How many CI failures gave a recovery."""

    total_failed_ci_runs: int = about("Failed attempts, whatever became of them.")
    recovery_pairs: int = about("Recovery samples.")
    recovery_yield_rate: float = about("Samples for each failed attempt; 0 without one.")
    skipped: Skips
    diff_size_distribution: DiffSizes = about("The sizes of the fixes, kept and dropped.")


class Distribution(Shape):
    """Some scores. Without any, the statistics are null."""

    count: int = about("How many.")
    mean: float | None = about("Their mean.")
    median: float | None = about("Their median.")
    p10: float | None = about("Their 10th percentile, interpolated.")
    p90: float | None = about("Their 90th.")


class Threshold(Shape):
    """How many scores fall short of a mark."""

    threshold: float = about("The mark.")
    below: int = about("Scores under it.")
    total: int = about("All scores.")
    rate: Rate


class Retention(Shape):
    """The retention scores at one commit of a pull request."""

    distribution: Distribution = about("Their spread.")
    thresholds: list[Threshold] = about("How many are under 0.8, 0.9 and 1.")


AtHead = Annotated[Retention, about("Retention at the pull requests' heads.")]
AtMerge = Annotated[Retention, about("Retention in their merge commits.")]


class MergeRetentionReport(Shape, schema="derived-artifacts/merge-retention-report/v1", own=True):
    """How much attributed code lasted through review."""

    org_id: OrgId
    attributed_file_candidates: Candidates
    candidates_joined_to_merge: Joined
    scored_rows: Scored
    joined_pull_requests: int = about("Pull requests with a joined candidate.")
    scored_pull_requests: int = about("Those with a scored one.")
    membership: Membership
    scoring_skips: Skips
    attribution_skips: Counters = about("Why pushes, commits and files gave no attribution.")
    decision_attachment_skips: Counters = about("Why decisions joined no call.")
    head: AtHead
    merge: AtMerge
    explicit_accept_rows: int = about("Scored rows whose call a person accepted.")
    explicit_accept_head_thresholds: list[Threshold] = about("Their scores at the head.")
    explicit_accept_merge_thresholds: list[Threshold] = about("Their scores in the merge.")
    attribution_provenance: Provenance = about("What the attributions were derived under.")
    merge_retention_provenance: Provenance = about("What the scores were derived under.")
    repository_skipped: Counters = about("Always empty: those reasons are among `scoring_skips`.")


class AbandonmentReport(Shape, schema="derived-artifacts/abandonment-report/v1", own=True):
    """What became of each session that had an edit accepted. Its rows' times have a space in place of the T."""

    org_id: OrgId
    grace_horizon_days: int = about("How long accepted edits may wait for a commit.")
    policy_version: str = about("The version of the rules.")
    as_of: str | None = about("The time of the newest fact; null if no session has a decision.")
    abandoned_sessions: list[SessionAbandonment] = about("The abandoned sessions.")
    accepted_session_outcomes: list[AcceptedSessionOutcome] = about("All the sessions.")
    skipped: Skips


class Stage(Shape):
    """The calls that got to one stage."""

    count: int = about("How many.")
    denominator: int = about("Those of the stage before.")
    rate: Rate
    initial_denominator: int = about("All accepted calls.")
    initial_rate: Rate


class Coverage(Shape):
    """What a panel could and could not see."""

    observed: int = about("What it saw.")
    missing: Counters = about("Evidence that is lacking.", default={})
    unsupported_by_integration: Counters = about("Sessions of agents that do not report it.", default={})
    ambiguous: Counters = about("Evidence that points several ways.", default={})


class Examples(Shape):
    """Some sessions to look at."""

    population: str = about("What they have in common.")
    session_ids: list[str] = about("The first ten, by id.")


class _Panel(Shape):
    coverage: Coverage = about("What the panel could and could not see.")
    examples: list[Examples] = about("Sessions of each of its populations.")


class AcceptedWork(_Panel):
    """How far the calls got that a person accepted."""

    accepted_calls: int = about("Calls with an explicit accept.")
    attributed: Stage = about("Those that won a file of a commit on which their session was observed.")
    pull_request_membership: Stage = about("Those in a merged pull request.")
    ci_linked: Stage = about("Those on which CI ran.")
    ci_verdict: Stage = about("Those on which it passed or failed.")
    ci_passed: int = about("Those on which it passed.")
    ci_failed: int = about("Those on which it failed.")
    skips: Skips


class EditRetention(_Panel):
    """What became of observed edits in their files."""

    observations: int = about("Edit observations.")
    eligible: int = about("Those that can be scored.")
    derived_fates: int = about("Those that were.")
    unmodified: int = about("Edits that were kept.")
    partially_modified: int = about("Edits that were changed.")
    deleted: int = about("Edits that were removed.")
    known_external_line_counts: int = about("Observations that say what others did to the file.")
    external_lines_added: int = about("The lines that others added, in those.")
    external_lines_removed: int = about("The lines that they removed.")
    fate_rate: Rate
    skips: Skips


class MergeDurability(_Panel):
    """How much attributed code lasted through review."""

    coverage_qualification: Literal["partial_pull_request_history"] = about("Only reported merges are known.")
    attributed_file_candidates: Candidates
    unique_pull_request_membership: Joined
    scored_rows: Scored
    membership_rate: Rate
    scoring_rate: Rate
    membership: Membership
    scoring_skips: Skips
    head: AtHead
    merge: AtMerge


class SessionAttrition(_Panel):
    """Sessions by their outcome."""

    eligible_sessions: int = about("Sessions with an accepted edit.")
    committed: int = about("Those that reached a commit.")
    abandoned: int = about("Those that did not, and whose grace has run out.")
    in_flight: int = about("Those that still may.")
    attribution_unavailable: int = about("Those whose commits could not have been seen.")
    skips: Skips


class Rework(Shape):
    """One sign that work had to be done again."""

    name: str = about("The sign.")
    grain: str = about("What it counts.")
    count: int = about("How many show it.")
    denominator: int = about("How many could have.")
    rate: Rate


class Stratum(Shape):
    """The accepted calls of one agent, model, repository or workflow."""

    dimension: Literal["agent_harness", "model", "repository", "workflow"] = about("Which of those.")
    value: str = about("Its name.")
    accepted_calls: int = about("The calls that have this one and no other.")
    repo: str | None = about("The name of its repository, if it has one.")
    repository_identity: Identity


class LifecyclePolicy(Shape):
    """How the lifecycle report is presented."""

    example_session_limit: int = about("The most sessions in a list of examples.")
    policy_version: str = about("The version of the report's rules.")


class AcceptedWorkLifecycleReport(Shape, schema="derived-artifacts/accepted-work-lifecycle/v3"):
    """Accepted work, from the edit to the merge. Each panel counts a unit of its own."""

    org_id: OrgId
    accepted_work: AcceptedWork = about("Calls.")
    edit_retention: EditRetention = about("Edit observations.")
    merge_durability: MergeDurability = about("Attributed files.")
    session_attrition: SessionAttrition = about("Sessions.")
    rework: list[Rework] = about("Signs that work was done again.")
    strata: list[Stratum] = about("Accepted calls by agent, model, repository and workflow.")
    stratum_skips: Counters = about("Calls that have none, or several, of one of those.")
    policy: LifecyclePolicy = about("How the report is presented.")
    provenance: dict[str, Provenance] = about("What each part was derived under.")
    repository_skipped: dict[str, Counters] = about("Why facts of each kind have no repository.")


class AbandonmentSummary(Shape, schema="derived-artifacts/abandonment-summary/v1"):
    """How much work was abandoned, and how much of that can be trained on."""

    abandoned_sessions: Count = about("Sessions with the status abandoned.")
    grade_eligible_sessions: Count = about("Those in which a person accepted an edit.")
    implicit_only_sessions: Count = about("The others.")
    negative_completions: Count = about("Attributed completions that carry an abandonment.")
    explicit_accepts_unjoined: Count = about("Explicit accepts of abandoned sessions that name no single call.")
    derivation_skipped: dict[str, Count] = about("Why sessions or accepts gave no negative completion.")
    provenance: Provenance | None = about("What the counts were derived under.")
